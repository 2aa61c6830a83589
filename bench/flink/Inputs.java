import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Reads the generated files. The parser is written for them: it cuts out only the cells in use and checks nothing. */
public final class Inputs {
  static final long LENGTH_MS = 10_000;
  static final long SLIDE_MS = 5_000;
  static final Duration LAG = Duration.ofSeconds(10);

  /** An order or a payment, pruned. */
  public static final class Event {
    public String key;
    public String method;
    public long cents;
    public long time;
  }

  /** `keyCell` is 0 for the order's id and 1 for the user's. */
  static DataStream<Event> orders(StreamExecutionEnvironment env, String folder, int keyCell) {
    return read(env, folder + "/orders.csv", (line, out) -> {
      if (line.startsWith("orderId")) return;
      Event order = keyed(line, keyCell == 0 ? 0 : line.indexOf(',') + 1);
      int end = line.lastIndexOf(',');
      for (int i = line.lastIndexOf(',', end - 1) + 1; i < end; ++i) {
        if (line.charAt(i) != '.') order.cents = order.cents * 10 + (line.charAt(i) - '0');
      }
      out.collect(order);
    });
  }

  static DataStream<Event> payments(StreamExecutionEnvironment env, String folder) {
    return read(env, folder + "/payments.csv", (line, out) -> {
      if (line.startsWith("orderId")) return;
      Event payment = keyed(line, 0);
      payment.method = cellAt(line, payment.key.length() + 1);
      out.collect(payment);
    });
  }

  static Map<String, String> userLevels(String folder) throws IOException {
    Map<String, String> levels = new HashMap<>();
    for (String line : Files.readAllLines(java.nio.file.Path.of(folder, "users.csv"))) {
      levels.put(cellAt(line, 0), line.substring(line.lastIndexOf(',') + 1).intern());
    }
    return levels;
  }

  /** `totals` is a count and a sum of cents. */
  static String resultLine(long windowStart, String group, long[] totals) {
    return windowStart + "," + (windowStart + LENGTH_MS) + "," + group + "," + totals[0] + ","
        + BigDecimal.valueOf(totals[1], 2);
  }

  private static String cellAt(String line, int start) {
    return line.substring(start, line.indexOf(',', start));
  }

  private static Event keyed(String line, int keyStart) {
    Event event = new Event();
    event.key = cellAt(line, keyStart);
    event.time = Long.parseLong(line, line.lastIndexOf(',') + 1, line.length(), 10);
    return event;
  }

  /** One split, parsed in its reader's thread: a file cut into splits would be read out of order. */
  private static DataStream<Event> read(
      StreamExecutionEnvironment env, String path, FlatMapFunction<String, Event> parse) {
    FileSource<String> file = FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(path)).build();
    return env.fromSource(file, WatermarkStrategy.noWatermarks(), path).setParallelism(1)
        .flatMap(parse, TypeInformation.of(Event.class)).setParallelism(1)
        .assignTimestampsAndWatermarks(
            WatermarkStrategy.<Event>forBoundedOutOfOrderness(LAG).withTimestampAssigner((event, old) -> event.time));
  }
}
