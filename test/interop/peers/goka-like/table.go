package main

import (
	"strconv"
	"sync"

	"github.com/IBM/sarama"
)

// One partition of a table of Int64 values, which are decimal ASCII.
type shard struct{ values sync.Map }

func encode(value int64) sarama.Encoder { return sarama.StringEncoder(strconv.FormatInt(value, 10)) }
func decode(value []byte) int64         { return must(strconv.ParseInt(string(value), 10, 64)) }

func (s *shard) get(key string) (int64, bool) {
	stored, _ := s.values.Load(key)
	value, ok := stored.(int64)
	return value, ok
}

func (s *shard) apply(record *sarama.ConsumerMessage) {
	if record.Value == nil {
		s.values.Delete(string(record.Key))
	} else {
		s.values.Store(string(record.Key), decode(record.Value))
	}
}

// As in Goka, only a record at the partition's last offset ends this. A transaction marker there never does.
func restore(client sarama.Client, topic string, partition int32) (*shard, sarama.PartitionConsumer) {
	next := must(client.GetOffset(topic, partition, sarama.OffsetOldest))
	end := must(client.GetOffset(topic, partition, sarama.OffsetNewest))
	reader := must(must(sarama.NewConsumerFromClient(connect())).ConsumePartition(topic, partition, next))
	restored := new(shard)
	for next < end {
		record := <-reader.Messages()
		restored.apply(record)
		next = record.Offset + 1
	}
	return restored, reader
}

// Restores every partition, and keeps them current.
func follow(client sarama.Client, topic string) []*shard {
	shards := make([]*shard, len(must(client.Partitions(topic))))
	var restoring sync.WaitGroup
	for partition := range shards {
		restoring.Add(1)
		go func() {
			restored, reader := restore(client, topic, int32(partition))
			shards[partition] = restored
			restoring.Done()
			for record := range reader.Messages() {
				restored.apply(record)
			}
		}()
	}
	restoring.Wait()
	return shards
}
