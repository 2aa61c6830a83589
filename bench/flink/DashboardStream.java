import java.time.Duration;
import java.util.Map;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The dashboard, with the users in a hash map beside the reader and the sums kept up as rows arrive. */
public final class DashboardStream {
  static DataStream<String> build(StreamExecutionEnvironment env, String folder) {
    return Inputs.orders(env, folder, 1)
        .flatMap(new KeyByLevel(folder)).setParallelism(1)
        .keyBy(order -> order.key)
        .window(SlidingEventTimeWindows.of(Duration.ofMillis(Inputs.LENGTH_MS), Duration.ofMillis(Inputs.SLIDE_MS)))
        .aggregate(new Sum(), new Write());
  }

  private static final class KeyByLevel extends RichFlatMapFunction<Inputs.Event, Inputs.Event> {
    private static final long serialVersionUID = 1;
    private final String folder;
    private transient Map<String, String> levels;

    KeyByLevel(String folder) {
      this.folder = folder;
    }

    @Override
    public void open(OpenContext context) throws Exception {
      levels = Inputs.userLevels(folder);
    }

    @Override
    public void flatMap(Inputs.Event order, Collector<Inputs.Event> out) {
      order.key = levels.get(order.key);
      if (order.key != null) out.collect(order);
    }
  }

  private static final class Sum implements AggregateFunction<Inputs.Event, long[], long[]> {
    private static final long serialVersionUID = 1;

    @Override
    public long[] createAccumulator() {
      return new long[2];
    }

    @Override
    public long[] add(Inputs.Event order, long[] totals) {
      totals[0] += 1;
      totals[1] += order.cents;
      return totals;
    }

    @Override
    public long[] getResult(long[] totals) {
      return totals;
    }

    @Override
    public long[] merge(long[] one, long[] other) {
      return new long[] {one[0] + other[0], one[1] + other[1]};
    }
  }

  private static final class Write extends ProcessWindowFunction<long[], String, String, TimeWindow> {
    private static final long serialVersionUID = 1;

    @Override
    public void process(String level, Context context, Iterable<long[]> totals, Collector<String> out) {
      out.collect(Inputs.resultLine(context.window().getStart(), level, totals.iterator().next()));
    }
  }
}
