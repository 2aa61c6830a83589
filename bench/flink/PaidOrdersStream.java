import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.co.KeyedCoProcessFunction;
import org.apache.flink.util.Collector;

/** Paid orders with a hand-written join, which stores a row once and finds a pair once, whatever the slide. */
public final class PaidOrdersStream {
  public static final class Match {
    public String method;
    public long cents;
    public long firstStart;
    public long lastStart;
  }

  static DataStream<String> build(StreamExecutionEnvironment env, String folder) {
    return Inputs.orders(env, folder, 0).keyBy(order -> order.key)
        .connect(Inputs.payments(env, folder).keyBy(payment -> payment.key))
        .process(new Join())
        .keyBy(match -> match.method)
        .process(new Sum());
  }

  private static long lastWindowStart(long time) {
    return time - Math.floorMod(time, Inputs.SLIDE_MS);
  }

  /** Relies on an order's id being unique, so a payment waits only while its order is missing. */
  private static final class Join extends KeyedCoProcessFunction<String, Inputs.Event, Inputs.Event, Match> {
    private static final long serialVersionUID = 1;
    private transient ValueState<long[]> centsAndTime;
    private transient ListState<Inputs.Event> waiting;

    @Override
    public void open(OpenContext context) {
      centsAndTime = getRuntimeContext().getState(new ValueStateDescriptor<>("order", long[].class));
      waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Inputs.Event.class));
    }

    @Override
    public void processElement1(Inputs.Event row, Context context, Collector<Match> out) throws Exception {
      long[] order = {row.cents, row.time};
      centsAndTime.update(order);
      for (Inputs.Event payment : waiting.get()) match(order, payment, out);
      context.timerService().registerEventTimeTimer(lastWindowStart(row.time) + Inputs.LENGTH_MS);
    }

    @Override
    public void processElement2(Inputs.Event row, Context context, Collector<Match> out) throws Exception {
      long[] order = centsAndTime.value();
      if (order != null) {
        match(order, row, out);
        return;
      }
      // With object reuse, a row that is kept must be copied.
      Inputs.Event copy = new Inputs.Event();
      copy.method = row.method;
      copy.time = row.time;
      waiting.add(copy);
      context.timerService().registerEventTimeTimer(lastWindowStart(row.time) + Inputs.LENGTH_MS);
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Match> out) {
      centsAndTime.clear();
      waiting.clear();
    }

    private static void match(long[] order, Inputs.Event payment, Collector<Match> out) {
      Match match = new Match();
      match.method = payment.method;
      match.cents = order[0];
      match.firstStart = lastWindowStart(Math.max(order[1], payment.time)) - Inputs.LENGTH_MS + Inputs.SLIDE_MS;
      match.lastStart = lastWindowStart(Math.min(order[1], payment.time));
      if (match.firstStart <= match.lastStart) out.collect(match);
    }
  }

  private static final class Sum extends KeyedProcessFunction<String, Match, String> {
    private static final long serialVersionUID = 1;
    private transient MapState<Long, long[]> byStart;

    @Override
    public void open(OpenContext context) {
      byStart = getRuntimeContext().getMapState(new MapStateDescriptor<>("totals", Long.class, long[].class));
    }

    @Override
    public void processElement(Match match, Context context, Collector<String> out) throws Exception {
      for (long start = match.firstStart; start <= match.lastStart; start += Inputs.SLIDE_MS) {
        long[] totals = byStart.get(start);
        if (totals == null) {
          totals = new long[2];
          byStart.put(start, totals);
          context.timerService().registerEventTimeTimer(start + Inputs.LENGTH_MS);
        }
        // The heap backend hands out the stored array itself.
        totals[0] += 1;
        totals[1] += match.cents;
      }
    }

    @Override
    public void onTimer(long end, OnTimerContext context, Collector<String> out) throws Exception {
      long start = end - Inputs.LENGTH_MS;
      out.collect(Inputs.resultLine(start, context.getCurrentKey(), byStart.get(start)));
      byStart.remove(start);
    }
  }
}
