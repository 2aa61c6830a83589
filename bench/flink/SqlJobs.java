import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.Map;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.types.Row;

/** Both workloads in Flink SQL, with window functions. */
public final class SqlJobs {
  private static final String PAID_ORDERS = """
      SELECT o.window_start, o.window_end, p.`method`, COUNT(*), SUM(o.amount)
      FROM (SELECT * FROM %s) o JOIN (SELECT * FROM %s) p
        ON o.orderId = p.orderId AND o.window_start = p.window_start AND o.window_end = p.window_end
      GROUP BY o.window_start, o.window_end, p.`method`
      """.formatted(windows("orders"), windows("payments"));

  private static final String DASHBOARD = """
      SELECT window_start, window_end, userLevel, COUNT(*), SUM(amount) FROM %s
      GROUP BY window_start, window_end, userLevel
      """.formatted(windows("leveled"));

  /** A plain join would lose event time, and the file connector has no lookup join. This is one with a full cache. */
  public static final class UserLevel extends ScalarFunction {
    private static final long serialVersionUID = 1;
    private final String folder;
    private transient Map<String, String> levels;

    public UserLevel(String folder) {
      this.folder = folder;
    }

    @Override
    public void open(FunctionContext context) throws Exception {
      levels = Inputs.userLevels(folder);
    }

    public String eval(String userId) {
      return levels.get(userId);
    }
  }

  static DataStream<String> build(StreamExecutionEnvironment env, String folder, boolean isDashboard) {
    StreamTableEnvironment tables = StreamTableEnvironment.create(env);
    tables.getConfig().setLocalTimeZone(ZoneOffset.UTC);
    tables.getConfig().set("table.optimizer.agg-phase-strategy", "TWO_PHASE");
    declare(tables, folder, "orders", "orderId STRING, userId STRING, itemId STRING, amount DECIMAL(12, 2)");
    if (isDashboard) {
      tables.createTemporarySystemFunction("user_level", new UserLevel(folder));
      tables.executeSql("CREATE VIEW leveled AS SELECT user_level(userId) AS userLevel, amount, ts FROM orders");
    } else {
      declare(tables, folder, "payments", "orderId STRING, `method` STRING, paid DECIMAL(12, 2)");
    }
    return tables.toDataStream(tables.sqlQuery(isDashboard ? DASHBOARD : PAID_ORDERS)).map(SqlJobs::resultLine);
  }

  private static String windows(String table) {
    return "TABLE(HOP(TABLE " + table + ", DESCRIPTOR(ts), INTERVAL '5' SECOND, INTERVAL '10' SECOND))";
  }

  /** The CSV format cannot skip a header. It reads as a row with no time, which the view drops. */
  private static void declare(StreamTableEnvironment tables, String folder, String name, String columns) {
    tables.executeSql("""
        CREATE TABLE %1$s_file (%2$s, eventTime BIGINT, ts AS TO_TIMESTAMP_LTZ(COALESCE(eventTime, 0), 3),
          WATERMARK FOR ts AS ts - INTERVAL '10' SECOND)
        WITH ('connector' = 'filesystem', 'path' = '%3$s/%1$s.csv', 'format' = 'csv',
          'csv.ignore-parse-errors' = 'true')
        """.formatted(name, columns, folder.replace("'", "''")));
    tables.executeSql("CREATE VIEW %1$s AS SELECT * FROM %1$s_file WHERE eventTime IS NOT NULL".formatted(name));
  }

  private static String resultLine(Row row) {
    return epochMs(row.getFieldAs(0)) + "," + epochMs(row.getFieldAs(1)) + "," + row.getField(2) + ","
        + row.getField(3) + "," + row.getField(4);
  }

  private static long epochMs(LocalDateTime time) {
    return time.toInstant(ZoneOffset.UTC).toEpochMilli();
  }
}
