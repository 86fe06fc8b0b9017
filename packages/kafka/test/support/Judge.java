import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.common.utils.Utils;

/** Kafka's Java client, answering one JSON question a line. Bytes travel as base64. */
public class Judge {
  static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    var output = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    for (String line; (line = input.readLine()) != null; ) {
      JsonNode question = JSON.readTree(line);
      ObjectNode answer = JSON.createObjectNode();
      try {
        switch (question.get("ask").asText()) {
          case "encode" -> encode(question, answer);
          case "decode" -> decode(question, answer);
          case "countProducers" -> countProducers(question, answer);
          default -> describeGroup(question, answer);
        }
      } catch (Exception error) {
        answer.put("error", error.toString());
      }
      output.println(answer);
    }
  }

  static void encode(JsonNode question, ObjectNode answer) throws Exception {
    Compression compression = Compression.of(question.get("compression").asText()).build();
    long baseOffset = question.get("baseOffset").asLong();
    var builder = MemoryRecords.builder(ByteBuffer.allocate(1024), compression, TimestampType.CREATE_TIME, baseOffset);
    for (JsonNode record : question.get("records")) {
      List<Header> headers = new ArrayList<>();
      for (JsonNode header : record.get("headers")) {
        headers.add(new RecordHeader(header.get(0).asText(), header.get(1).binaryValue()));
      }
      builder.appendWithOffset(record.get("offset").asLong(), record.get("timestamp").asLong(),
          record.get("key").binaryValue(), record.get("value").binaryValue(), headers.toArray(new Header[0]));
    }
    answer.put("batch", Utils.toArray(builder.build().buffer()));
  }

  static void decode(JsonNode question, ObjectNode answer) throws Exception {
    var batch = MemoryRecords.readableRecords(ByteBuffer.wrap(question.get("batch").binaryValue())).firstBatch();
    batch.ensureValid();
    answer.put("compression", batch.compressionType().toString());
    answer.put("producerId", Long.toString(batch.producerId()));
    answer.put("epoch", batch.producerEpoch());
    answer.put("sequence", batch.baseSequence());
    answer.put("transactional", batch.isTransactional());
    answer.put("lastOffset", batch.lastOffset());
    answer.put("maxTimestamp", batch.maxTimestamp());
    ArrayNode records = answer.putArray("records");
    for (var record : batch) {
      ObjectNode fields = records.addObject().put("offset", record.offset()).put("timestamp", record.timestamp());
      fields.put("key", Utils.toNullableArray(record.key())).put("value", Utils.toNullableArray(record.value()));
      ArrayNode headers = fields.putArray("headers");
      for (Header header : record.headers()) headers.addArray().add(header.key()).add(header.value());
    }
  }

  static Admin admin(JsonNode question) {
    return Admin.create(Map.of("bootstrap.servers", question.get("brokers").asText()));
  }

  /** How many producers the broker remembers for a partition. */
  static void countProducers(JsonNode question, ObjectNode answer) throws Exception {
    var partition = new TopicPartition(question.get("topic").asText(), question.get("partition").asInt());
    try (Admin admin = admin(question)) {
      answer.put("count", admin.describeProducers(List.of(partition)).partitionResult(partition).get().activeProducers().size());
    }
  }

  /** What `kafka-consumer-groups --describe` shows. */
  static void describeGroup(JsonNode question, ObjectNode answer) throws Exception {
    String group = question.get("group").asText();
    try (Admin admin = admin(question)) {
      ObjectNode members = answer.putObject("members");
      for (var member : admin.describeConsumerGroups(List.of(group)).all().get().get(group).members()) {
        ArrayNode partitions = members.putArray(member.groupInstanceId().orElseThrow());
        member.assignment().topicPartitions().stream().map(Object::toString).sorted().forEach(partitions::add);
      }
      ObjectNode offsets = answer.putObject("offsets");
      admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get()
          .forEach((partition, committed) -> offsets.put(partition.toString(), committed.offset()));
    }
  }
}
