import com.fasterxml.jackson.databind.ObjectMapper;
import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.DriverManager;
import java.util.*;
import java.util.concurrent.*;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Writes the Debezium example's recording. Arguments: the port of an empty PostgreSQL on loopback with
 * wal_level=logical, the SQL file and the output file. docs/avro.md names the jars.
 */
public class Recorder {
  static final int SNAPSHOT_EVENTS = 4;
  static final int CHANGE_EVENTS = 11;
  static final ObjectMapper JSON = new ObjectMapper();
  static final AvroData AVRO = new AvroData(10);

  public static void main(String[] args) throws Exception {
    var sql = Files.readString(Path.of(args[1])).split("-- Debezium takes its snapshot here.");
    var database = DriverManager.getConnection("jdbc:postgresql://127.0.0.1:" + args[0] + "/postgres", "postgres", "");
    database.createStatement().execute(sql[0]);

    var settings = new Properties();
    settings.putAll(Map.of(
        "name", "shop", "topic.prefix", "shop", "plugin.name", "pgoutput",
        "connector.class", "io.debezium.connector.postgresql.PostgresConnector",
        "offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "database.hostname", "127.0.0.1", "database.port", args[0],
        "database.user", "postgres", "database.password", "unused", "database.dbname", "postgres"));
    var queue = new LinkedBlockingQueue<SourceRecord>();
    new Thread(DebeziumEngine.create(Connect.class).using(settings).notifying(e -> queue.add(e.value())).build()).start();

    var recording = new LinkedHashMap<String, Object>();
    var events = new ArrayList<Object>();
    for (int count = 0; count < SNAPSHOT_EVENTS + CHANGE_EVENTS; count++) {
      if (count == SNAPSHOT_EVENTS) database.createStatement().execute(sql[1]);
      var record = queue.poll(60, TimeUnit.SECONDS);
      if (record == null) System.exit(1);
      if (count == 0) {
        recording.put("keySchemas", schemas(record.keySchema()));
        recording.put("valueSchemas", schemas(record.valueSchema()));
      }
      var event = new LinkedHashMap<String, Object>();
      event.put("key", forms(record.keySchema(), record.key()));
      event.put("value", record.value() == null ? null : forms(record.valueSchema(), record.value()));
      events.add(event);
    }
    recording.put("events", events);
    JSON.writerWithDefaultPrettyPrinter().writeValue(new File(args[2]), recording);
    System.exit(0);
  }

  static JsonConverter converter() {
    var converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", "false"), false);
    return converter;
  }

  static Object schemas(Schema schema) {
    var connect = converter().asJsonSchema(schema).toString();
    return new TreeMap<>(Map.of("connect", connect, "avro", AVRO.fromConnectSchema(schema).toString()));
  }

  static Object forms(Schema schema, Object value) throws Exception {
    var bytes = new ByteArrayOutputStream();
    new GenericDatumWriter<>(AVRO.fromConnectSchema(schema))
        .write(AVRO.fromConnectData(schema, value), EncoderFactory.get().directBinaryEncoder(bytes, null));
    var json = new String(converter().fromConnectData("", schema, value), StandardCharsets.UTF_8);
    return new TreeMap<>(Map.of("json", json, "avro", Base64.getEncoder().encodeToString(bytes.toByteArray())));
  }
}
