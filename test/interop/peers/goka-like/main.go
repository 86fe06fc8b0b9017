// A stand-in for Goka: its client, sarama, with its settings and conventions. It contains none of Goka's code.
// It prints "ready" when it runs, and stops cleanly when its input ends.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/IBM/sarama"
)

var brokers = flag.String("brokers", "", "host:port, separated by commas")

func main() {
	stopAfter := flag.Int64("stop-after", 0, "stop cleanly after this many input records")
	flag.Parse()
	client := connect()
	running, stop := context.WithCancel(context.Background())
	defer stop()
	switch role := flag.Arg(0); role {
	case "emit":
		emit(client, flag.Arg(1))
	case "view":
		view(client, flag.Arg(1))
	case "count":
		counter(flag.Arg(1), flag.Arg(2), *stopAfter, stop).run(client, running, stop)
	case "join":
		joiner(flag.Arg(1), flag.Arg(2), follow(client, flag.Arg(3))).run(client, running, stop)
	default:
		log.Fatalf("there is no role %q", role)
	}
}

// With Goka's settings, which keep sarama's own partitioner, FNV-1a, and its reading of uncommitted records.
// Each consumer needs a client of its own, because a long poll holds up the connection's other requests.
func connect() sarama.Client {
	config := sarama.NewConfig()
	config.Version = sarama.V2_0_0_0
	config.Consumer.Offsets.Initial = sarama.OffsetNewest
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{copartition{sarama.NewBalanceStrategyRange()}}
	config.Producer.RequiredAcks = sarama.WaitForLocal
	config.Producer.Compression = sarama.CompressionSnappy
	config.Producer.Return.Successes = true
	return must(sarama.NewClient(strings.Split(*brokers, ","), config))
}

type copartition struct{ sarama.BalanceStrategy }

func (copartition) Name() string { return "copartition" }

// Takes lists of [key, value], and answers once the broker has them.
func emit(client sarama.Client, topic string) {
	producer := must(sarama.NewSyncProducerFromClient(client))
	serve(func(records [][2]string) any {
		var messages []*sarama.ProducerMessage
		for _, record := range records {
			messages = append(messages, message(topic, record[0], sarama.StringEncoder(record[1])))
		}
		check(producer.SendMessages(messages))
		return len(records)
	})
}

// Takes lists of keys, and answers with the values of those that it finds in their own partitions.
func view(client sarama.Client, topic string) {
	partitions := follow(client, topic)
	partitioner := sarama.NewHashPartitioner(topic)
	serve(func(keys []string) any {
		found := map[string]string{}
		for _, key := range keys {
			partition := must(partitioner.Partition(message(topic, key, nil), int32(len(partitions))))
			if value, ok := partitions[partition].get(key); ok {
				found[key] = fmt.Sprint(value)
			}
		}
		return found
	})
}

func message(topic, key string, value sarama.Encoder) *sarama.ProducerMessage {
	return &sarama.ProducerMessage{Topic: topic, Key: sarama.StringEncoder(key), Value: value}
}

// Answers each line of JSON with one, until the input ends.
func serve[Question any](answer func(Question) any) {
	fmt.Println("ready")
	for questions := json.NewDecoder(os.Stdin); questions.More(); {
		var question Question
		check(questions.Decode(&question))
		check(json.NewEncoder(os.Stdout).Encode(answer(question)))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
