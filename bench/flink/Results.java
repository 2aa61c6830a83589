import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/**
 * Gathers result lines, each beginning with its window's start, and measures the live heap when the middle window
 * comes out. The mini-cluster shares the runner's JVM, so static fields reach it.
 */
public final class Results implements Sink<String> {
  private static final long serialVersionUID = 1;
  private static final List<String> lines = new ArrayList<>();
  private static long middleMs;
  private static long liveHeapBytes;
  private static double collectionSeconds;

  static synchronized void reset(long middle) {
    System.gc();
    lines.clear();
    middleMs = middle;
    liveHeapBytes = 0;
    collectionSeconds = 0;
  }

  static synchronized List<String> lines() {
    return List.copyOf(lines);
  }

  static synchronized long liveHeapBytes() {
    return liveHeapBytes;
  }

  static synchronized double collectionSeconds() {
    return collectionSeconds;
  }

  private static synchronized void add(String line) {
    lines.add(line);
    if (liveHeapBytes != 0 || Long.parseLong(line.substring(0, line.indexOf(','))) < middleMs) return;
    long start = System.nanoTime();
    System.gc();
    liveHeapBytes = ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    collectionSeconds = (System.nanoTime() - start) / 1e9;
  }

  @Override
  public SinkWriter<String> createWriter(WriterInitContext context) {
    return new SinkWriter<>() {
      @Override
      public void write(String line, Context ignored) {
        add(line);
      }

      @Override
      public void flush(boolean endOfInput) {}

      @Override
      public void close() {}
    };
  }
}
