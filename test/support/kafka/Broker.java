import java.io.IOException;
import java.io.OutputStream;
import kafka.tools.StorageTool;

/** Formats and runs one Kafka node in one JVM, for as long as its standard input stays open. */
public class Broker {
  public static void main(String[] args) {
    String settings = args[0];
    String clusterId = args[1];

    // The pipe closes however the parent ends, SIGKILL included.
    Thread watcher = new Thread(() -> {
      try {
        System.in.transferTo(OutputStream.nullOutputStream());
      } catch (IOException closed) {
        // Same as the end of input.
      }
      Runtime.getRuntime().halt(1);
    });
    watcher.setDaemon(true);
    watcher.start();

    String[] format = new String[args.length + 4];
    System.arraycopy(new String[] {"format", "--ignore-formatted", "-c", settings, "-t", clusterId}, 0, format, 0, 6);
    System.arraycopy(args, 2, format, 6, args.length - 2);
    if (StorageTool.execute(format, System.out) != 0) System.exit(1);
    kafka.Kafka.main(new String[] {settings});
  }
}
