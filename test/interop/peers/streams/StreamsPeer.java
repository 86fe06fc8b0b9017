import java.io.OutputStream;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;

/**
 * Kafka Streams under exactly_once_v2. Arguments: a role, its topics, then settings as name=value. It prints "ready"
 * when it runs, and stops cleanly when its input ends.
 */
public class StreamsPeer {
  static final Consumed<String, String> TEXT = Consumed.with(Serdes.String(), Serdes.String());

  public static void main(String[] args) throws Exception {
    var settings = new Properties();
    for (String arg : args) {
      String[] setting = arg.split("=", 2);
      if (setting.length == 2) settings.put(setting[0], setting[1]);
    }
    var builder = new StreamsBuilder();
    switch (args[0]) {
      case "count" -> builder.stream(args[1], TEXT).groupByKey().count(Materialized.as("counts"));
      // The new key goes through a repartition topic, so Java's partitioner places it.
      case "count-values" -> builder.stream(args[1], TEXT)
          .groupBy((key, value) -> value, Grouped.with(Serdes.String(), Serdes.String()))
          .count(Materialized.as("counts"));
      case "join" -> builder.stream(args[1], TEXT)
          .selectKey((key, value) -> value)
          .leftJoin(builder.table(args[2], Consumed.with(Serdes.String(), Serdes.Long())), (value, n) -> String.valueOf(n))
          .to(args[3], Produced.with(Serdes.String(), Serdes.String()));
      case "consume" -> {
        consume(args[1], settings);
        return;
      }
      default -> throw new IllegalArgumentException("There is no role " + args[0]);
    }
    run(builder, settings);
  }

  static void run(StreamsBuilder builder, Properties settings) throws Exception {
    settings.put("processing.guarantee", "exactly_once_v2");
    settings.put("default.key.serde", Serdes.StringSerde.class);
    settings.put("default.value.serde", Serdes.StringSerde.class);
    settings.put("enable.metrics.push", false);
    try (var streams = new KafkaStreams(builder.build(), settings)) {
      streams.setUncaughtExceptionHandler(error -> {
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
        return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
      });
      streams.setStateListener((state, before) -> {
        if (state == KafkaStreams.State.RUNNING) System.out.println("ready");
      });
      streams.start();
      System.in.transferTo(OutputStream.nullOutputStream());
    }
  }

  /** A plain consumer, which holds a place in a group. */
  static void consume(String topic, Properties settings) throws Exception {
    settings.put("enable.metrics.push", false);
    var open = new AtomicBoolean(true);
    var poller = new Thread(() -> {
      try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
        consumer.subscribe(List.of(topic));
        while (open.get() && consumer.assignment().isEmpty()) consumer.poll(Duration.ofMillis(100));
        System.out.println("ready");
        while (open.get()) consumer.poll(Duration.ofMillis(100));
      }
    });
    poller.start();
    System.in.transferTo(OutputStream.nullOutputStream());
    open.set(false);
    poller.join();
  }
}
