// Goka in one of four roles. It prints "ready" when it runs, and stops cleanly when its input ends.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/IBM/sarama"
	"github.com/lovoo/goka"
	"github.com/lovoo/goka/codec"
	"github.com/lovoo/goka/storage"
)

// Its hash is the least int32, for which View.Get computes a negative partition and panics.
const unreachableKey = "074cpxe"

func main() {
	addresses := flag.String("brokers", "", "host:port, separated by commas")
	stopAfter := flag.Int64("stop-after", 0, "stop cleanly after this many input records")
	flag.Parse()
	brokers := strings.Split(*addresses, ",")
	// With the default, a new group would miss what is sent between "ready" and its look at the offsets.
	config := goka.DefaultConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	goka.ReplaceGlobalConfig(config)
	running, stop := context.WithCancel(context.Background())
	defer stop()
	switch role := flag.Arg(0); role {
	case "emit":
		emit(brokers, flag.Arg(1))
	case "view":
		view(running, brokers, flag.Arg(1))
	case "count":
		process(running, stop, brokers, counter(flag.Arg(1), flag.Arg(2), *stopAfter, stop))
	case "join":
		process(running, stop, brokers, joiner(flag.Arg(1), flag.Arg(2), flag.Arg(3)))
	default:
		log.Fatalf("there is no role %q", role)
	}
}

// Takes lists of [key, value], and answers once the broker has them.
func emit(brokers []string, topic string) {
	emitter := must(goka.NewEmitter(brokers, goka.Stream(topic), new(codec.String)))
	serve(func(records [][2]string) any {
		var unanswered sync.WaitGroup
		unanswered.Add(len(records))
		for _, record := range records {
			must(emitter.Emit(record[0], record[1])).Then(func(err error) {
				check(err)
				unanswered.Done()
			})
		}
		unanswered.Wait()
		return len(records)
	})
}

// Takes lists of keys, and answers with the values of those that it has.
func view(running context.Context, brokers []string, topic string) {
	var unreachable atomic.Value
	note := func(update goka.UpdateContext, store storage.Storage, key string, value []byte) error {
		if key == unreachableKey {
			unreachable.Store(string(value))
		}
		return goka.DefaultUpdate(update, store, key, value)
	}
	table := must(goka.NewView(brokers, goka.Table(topic), new(codec.Int64),
		goka.WithViewStorageBuilder(storage.MemoryBuilder()), goka.WithViewCallback(note)))
	get := func(key string) any {
		if key == unreachableKey {
			return unreachable.Load()
		}
		return must(table.Get(key))
	}
	go func() { check(table.Run(running)) }()
	<-table.WaitRunning()
	serve(func(keys []string) any {
		found := map[string]string{}
		for _, key := range keys {
			if value := get(key); value != nil {
				found[key] = fmt.Sprint(value)
			}
		}
		return found
	})
}

func process(running context.Context, stop func(), brokers []string, graph *goka.GroupGraph) {
	topics := goka.NewTopicManagerConfig()
	topics.Table.Replication, topics.Stream.Replication = 1, 1
	processor := must(goka.NewProcessor(brokers, graph,
		goka.WithStorageBuilder(storage.MemoryBuilder()),
		goka.WithTopicManagerBuilder(goka.TopicManagerBuilderWithTopicManagerConfig(topics))))
	go func() {
		check(processor.WaitForReadyContext(context.Background()))
		serve(func(any) any { return nil })
		stop()
	}()
	check(processor.Run(running))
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
