// Fetches status.json once a second and shows it.

const byId = (id) => document.getElementById(id);
const sum = (items, member) => Object.values(items).reduce((total, item) => total + item[member], 0);
const hasEnded = (status) => !["starting", "running"].includes(status.status);

let latest = null;
let answeredAt = null;
let range = "recent";

/** Leaves what has not changed in place, so that text can be selected and copied. */
function fill(id, children) {
  const parent = byId(id);
  children.forEach((child, i) => {
    if (!parent.children[i]) parent.append(child);
    else if (!parent.children[i].isEqualNode(child)) parent.children[i].replaceWith(child);
  });
  while (parent.children.length > children.length) parent.lastChild.remove();
}

function message(tone, { symptom, cause, advice }) {
  const made = element("article", `card message ${tone}`, element("h2", "", symptom));
  if (cause) made.append(element("p", "", cause));
  if (advice) made.append(element("p", "advice", advice));
  return made;
}

function showPhase(text, tone) {
  byId("phase").textContent = text;
  byId("phase").className = `badge ${tone}`;
}

function showHead(status) {
  const endings = {
    done: "The run has finished.",
    stopped: "The run was stopped.",
    output_closed: "The run has ended: the reader of its output went away.",
    failed: "The run has failed.",
  };
  const tone = { running: "good", done: "good", failed: "bad" }[status.status] ?? "";
  showPhase(status.status.replace("_", " "), tone);
  byId("pipeline").textContent = status.pipeline;
  byId("uptime").textContent = `up ${duration(Math.round(status.seconds) * 1000)}`;
  document.title = `${status.findings.length > 0 ? `(${status.findings.length}) ` : ""}weir ${status.pipeline}`;
  fill("banner", hasEnded(status) ? [message(tone, { symptom: endings[status.status], cause: status.error })] : []);
}

function showFindings(status) {
  const messages = [...status.findings.map((found) => message("warn", found)), ...status.notes.map((note) => message("", note))];
  if (status.status === "starting") {
    const cause = "It is opening inputs and outputs, loading tables or restoring a checkpoint. No stream is read before that.";
    messages.push(message("", { symptom: "The engine is starting.", cause }));
  } else if (messages.length === 0 && status.status !== "failed") {
    messages.push(message("good", { symptom: "Nothing looks wrong." }));
  }
  fill("findings", messages);
}

function showTiles(status) {
  const tile = (name, figure, detail) =>
    element("div", "card tile", element("span", "muted", name), element("strong", "", figure), element("small", "", detail));
  const { sources, outputs, state, latency_ms: latency, checkpoints } = status;
  const [day, time] = dayAndTime(status.watermark_ms);
  const limit = state.limit_bytes === null ? `peak ${size(state.peak_bytes)}` : `of ${size(state.limit_bytes)}`;
  fill("tiles", [
    tile("Read", `${rate(sum(sources, "rows_per_second"))}/s`, `${count(sum(sources, "read"))} rows`),
    tile("Written", `${rate(sum(outputs, "rows_per_second"))}/s`, `${count(sum(outputs, "rows"))} rows, ${count(status.windows_closed)} windows`),
    tile("Watermark", time, day || "none yet"),
    tile("State", size(state.bytes), `${limit}, ${count(state.rows)} rows`),
    tile("Latency, median", duration(latency?.p50), `p99 ${duration(latency?.p99)}, max ${duration(latency?.max)}`),
    tile("Checkpoint age", duration(checkpoints?.age_ms), checkpoints ? `${count(checkpoints.count)} taken, ${size(checkpoints.bytes)}` : "no --checkpoint"),
  ]);
}

function showPlots(status) {
  const history = status.history[range];
  const { seconds } = history;
  const line = (name, values, className = "figure") => ({ name, className, values });
  const state = [line("held", history.state_bytes)];
  // A limit far above would flatten the curve.
  if (status.state.limit_bytes !== null && status.state.peak_bytes * 4 > status.state.limit_bytes) {
    state.push(line("limit", seconds.map(() => status.state.limit_bytes), "limit"));
  }
  const perSecond = (value) => (value === undefined ? "–" : `${rate(value)}/s`);
  plot(byId("read"), { seconds, lines: [line("now", history.read_per_second)], format: perSecond });
  plot(byId("written"), { seconds, lines: [line("now", history.written_per_second)], format: perSecond });
  plot(byId("state"), { seconds, lines: state, format: size, base: 1024 });
  plot(byId("latency"), { seconds, lines: [line("mean", history.latency_ms)], format: duration });
  byId("range").hidden = status.seconds < 300;
}

/** A column is its heading, a function from an item and its name to the cell's content, and perhaps an explanation. */
function showTable(id, items, columns) {
  const headings = columns.map(([heading, , title]) => Object.assign(element("th", "", heading), title ? { title } : {}));
  const rows = Object.entries(items).map(([name, item]) =>
    element("tr", "", ...columns.map(([heading, content]) => {
      const cell = element("td", "", ...[content(item, name)].flat());
      cell.dataset.label = heading;
      return cell;
    })));
  const table = element("table", "", element("thead", "", element("tr", "", ...headings)), element("tbody", "", ...rows));
  fill(id, rows.length > 0 ? [table] : []);
}

const named = (name, detail = "", ...marks) => [element("b", "", name), " ", ...marks, element("small", "", detail)];
const alarming = (number) => (number > 0 ? element("b", "warn", count(number)) : "0");

function bar(share, isHigh = false) {
  const filled = element("span", isHigh ? "warn" : "");
  filled.style.width = `${Math.round(100 * (share ?? 0))}%`;
  return [percent(share), element("span", "bar", filled)];
}

function sourceMarks(status, source, name) {
  const isStalled = status.findings.some((found) => found.kind === "stalled_source" && found.subject === name);
  if (source.ended || source.idle) return [element("span", "badge", source.ended ? "ended" : "idle")];
  const marks = source.holds_windows ? [element("span", `badge ${isStalled ? "warn" : ""}`, "holds windows back"), " "] : [];
  if (source.quiet_seconds >= 5) marks.push(element("span", "badge", `quiet ${duration(Math.round(source.quiet_seconds) * 1000)}`));
  return marks;
}

function showSources(status) {
  const progress = (source) => (source.bytes_total > 0 ? `, ${percent(source.bytes_read / source.bytes_total)} read` : "");
  showTable("sources", status.sources, [
    ["Source", (source, name) => named(name, source.from + progress(source), ...sourceMarks(status, source, name))],
    ["Rows/s", (source) => rate(source.rows_per_second)],
    ["Read", (source) => count(source.read)],
    ["Accepted", (source) => count(source.accepted)],
    ["Late", (source) => alarming(source.late)],
    ["Duplicate", (source) => count(source.duplicate)],
    ["Rejected", (source) => alarming(source.rejected)],
    ["Watermark", ({ watermark_ms: ms }) => [dayAndTime(ms)[1], element("small", "", dayAndTime(ms)[0])]],
    ["Lag", (source) => duration(source.lag_ms)],
    ["Delay p50, p99, max", ({ delay_ms: delay }) => (delay ? [delay.p50, delay.p99, delay.max].map(duration).join(", ") : "–"),
      "How far a row's time lies below the source's newest when it arrives. Beyond the lag, it is late."],
  ]);
}

function showTables(status) {
  showTable("shards", status.by_shard, [
    ["Shard", (_, number) => named(number)],
    ["Capacity", (shard) => bar(shard.capacity, shard.capacity > 0.9), "The share of the last 5 s in which its worker was busy."],
    ["Ring fill", (shard) => bar(shard.ring_fill, shard.ring_fill > 0.9), "How full its fullest queue from another worker is."],
    ["Pending", (shard) => count(shard.pending_rows), "Rows sent to it that it has not yet taken up."],
    ["Rows", (shard) => rate(shard.rows)],
    ["State", (shard) => size(shard.state_bytes)],
  ]);
  showTable("outputs", status.outputs, [
    ["Output", (output, name) => named(name, output.to)],
    ["Rows", (output) => count(output.rows)],
    ["Busy", (output) => bar(output.busy_share, output.busy_share > 0.6), "The share of the last 5 s spent writing to it or waiting for it."],
    ["Failed writes", (output) => alarming(output.failed_writes)],
  ]);
  showTable("joins", status.joins, [
    ["Join", (_, name) => named(name)],
    ["Matched", (join) => count(join.matched)],
    ["Unmatched", (join) => count(join.unmatched), "With a stream, this includes rows whose match may still come."],
    ["Match rate", (join) => bar(join.match_rate)],
  ]);
  const hitRate = ({ hits, misses }) => (hits + misses > 0 ? hits / (hits + misses) : null);
  showTable("tables", status.tables, [
    ["Table", (table, name) => named(name, table.from)],
    ["Keys", (table) => count(table.keys)],
    ["Read", (table) => count(table.cache?.lookups ?? table.read), "Rows read, or keys asked of a lookup's store."],
    ["Cache hits", (table) => (table.cache ? bar(hitRate(table.cache)) : "–")],
    ["Failed", (table) => alarming(table.rejected + (table.cache?.failures ?? 0)), "Rejected rows, or failed requests."],
  ]);
  showTable("stages", status.stages, [
    ["Stage", (stage, name) => named(name, stage.description)],
    ["State", (stage) => size(stage.state_bytes)],
    ["Share", (stage) => bar(status.state.bytes > 0 ? Math.min(1, stage.state_bytes / status.state.bytes) : null)],
  ]);
  const holders = { slab: "rows", join_table: "join tables", aggregate: "aggregates", dedup: "dedup keys", table: "tables", slack: "spare" };
  showTable("parts", Object.fromEntries(Object.entries(status.state.parts).filter(([, bytes]) => bytes > 0)), [
    ["State held by", (_, part) => holders[part] ?? part],
    ["Size", (bytes) => size(bytes)],
    ["Share", (bytes) => bar(Math.min(1, bytes / status.state.bytes))],
  ]);
}

function show(status) {
  document.body.classList.remove("stale");
  for (const part of [showHead, showFindings, showTiles, showPlots, showSources, showTables]) part(status);
}

function showSilence() {
  if (latest && hasEnded(latest)) return;
  document.body.classList.add("stale");
  document.title = "weir: no answer";
  showPhase("no answer", "bad");
  const asOf = answeredAt ? ` The figures below are from ${answeredAt.toLocaleTimeString()}.` : "";
  fill("banner", [message("bad", {
    symptom: "weir does not answer: the run has ended, or cannot be reached.",
    cause: `Its closing summary is on its standard error. This page keeps trying.${asOf}`,
  })]);
}

async function fetchStatus() {
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(), 5000);
  try {
    return await (await fetch("status.json", { signal: abort.signal })).json();
  } catch {
    return null;
  } finally {
    clearTimeout(timer);
  }
}

async function refresh() {
  const status = await fetchStatus();
  setTimeout(refresh, 1000);
  if (!status) return showSilence();
  [latest, answeredAt] = [status, new Date()];
  show(status);
}

byId("range").addEventListener("click", ({ target }) => {
  if (!target.value) return;
  range = target.value;
  for (const button of byId("range").children) button.setAttribute("aria-pressed", button === target);
  showPlots(latest);
});
addEventListener("resize", () => latest && showPlots(latest));
refresh();
