package framework

import (
	"encoding/binary"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/internal/pod/podspec"
)

// AppendKey appends all that the rules read of a pod, beside its namespace, labels and priority. Pods
// that agree in those and in their keys get the same answers.
func (s *View) AppendKey(key []byte, pod *corev1.Pod) []byte {
	pod = podspec.WithFinalSelectors(pod)
	key = AppendText(key, pod.Spec.SchedulerName)
	for _, plugin := range s.plugins {
		start := len(key)
		key = plugin.AppendKey(key, pod)
		key = binary.BigEndian.AppendUint32(key, uint32(len(key)-start))
	}
	return key
}

// AppendText appends texts to a key, so that where each ends can be told.
func AppendText(key []byte, texts ...string) []byte {
	for _, text := range texts {
		key = append(binary.AppendUvarint(key, uint64(len(text))), text...)
	}
	return key
}

// AppendLabels appends a map to a key.
func AppendLabels(key []byte, labels map[string]string) []byte {
	key = binary.AppendUvarint(key, uint64(len(labels)))
	for _, name := range appendSortedKeys(make([]string, 0, 16), labels) {
		key = AppendText(key, name, labels[name])
	}
	return key
}

// appendSortedKeys fills an empty list, which can so be on the caller's stack.
func appendSortedKeys(keys []string, labels map[string]string) []string {
	for key := range labels {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// Message is any of the API's types.
type Message interface {
	Size() int
	MarshalToSizedBuffer(buffer []byte) (int, error)
}

// AppendMessage appends a part of an object to a key. It may be a nil pointer.
func AppendMessage[T any, M interface {
	*T
	Message
}](key []byte, m M) []byte {
	if m == nil {
		return append(key, 0)
	}
	size := m.Size()
	key = slices.Grow(binary.AppendUvarint(key, uint64(size)+1), size)
	key = key[:len(key)+size]
	_, _ = m.MarshalToSizedBuffer(key[len(key)-size:]) // fails only for want of room
	return key
}

// AppendMessages appends a list of them.
func AppendMessages[T any, M interface {
	*T
	Message
}](key []byte, list []T) []byte {
	key = binary.AppendUvarint(key, uint64(len(list)))
	for i := range list {
		key = AppendMessage(key, M(&list[i]))
	}
	return key
}
