import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnels;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;

/**
 * Times Guava's Bloom filter, one key at a time. Keys are bytes in memory before the clock starts.
 *
 * <p>Arguments: a file of keys to insert, a file of other keys, the false positive rate.
 */
public class GuavaTimer {
  private static final int WARM_UP_KEYS = 200_000;
  private static final int WARM_UP_PASSES = 5;

  private record Pass(double insertSeconds, double missSeconds, long falsePositives) {}

  public static void main(String[] arguments) throws IOException {
    byte[][] listed = keys(arguments[0]);
    byte[][] clean = keys(arguments[1]);
    double rate = Double.parseDouble(arguments[2]);

    int few = Math.min(WARM_UP_KEYS, Math.min(listed.length, clean.length));
    for (int pass = 0; pass < WARM_UP_PASSES; pass++) {
      time(Arrays.copyOf(listed, few), Arrays.copyOf(clean, few), rate);
    }
    System.gc();
    Pass pass = time(listed, clean, rate);
    System.out.println("insert: " + pass.insertSeconds());
    System.out.println("miss: " + pass.missSeconds());
    System.out.println("false positives: " + pass.falsePositives());
  }

  private static Pass time(byte[][] listed, byte[][] clean, double rate) {
    BloomFilter<byte[]> filter = BloomFilter.create(Funnels.byteArrayFunnel(), listed.length, rate);
    long started = System.nanoTime();
    for (byte[] key : listed) {
      filter.put(key);
    }
    long filled = System.nanoTime();
    long hits = 0;
    for (byte[] key : clean) {
      hits += filter.mightContain(key) ? 1 : 0;
    }
    long probed = System.nanoTime();
    return new Pass(
        (filled - started) / 1e9 / listed.length, (probed - filled) / 1e9 / clean.length, hits);
  }

  private static byte[][] keys(String file) throws IOException {
    try (Stream<String> lines = Files.lines(Path.of(file))) {
      return lines.map(line -> line.getBytes(StandardCharsets.UTF_8)).toArray(byte[][]::new);
    }
  }
}
