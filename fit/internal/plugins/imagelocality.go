package plugins

import (
	"iter"
	"math"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubematch/kubematch/internal/index/cow"
	"github.com/kubematch/kubematch/internal/index/postings"
	"github.com/kubematch/kubematch/internal/pod/resources"
	"github.com/kubematch/kubematch/internal/scheduler/framework"
)

var (
	_ framework.NodeReader  = (*imageLocality)(nil)
	_ framework.NodeIndexer = (*imageLocality)(nil)
	_ framework.Scorer      = (*imageLocality)(nil)
)

// Less than the first is not worth a score, and the second, for each image, earns the highest.
const (
	smallestImages = 23 << 20
	largestImage   = 1000 << 20
)

// imageLocality favours the nodes that have pulled the pod's images. An image counts for less the
// fewer nodes have it, lest all pods crowd onto those.
type imageLocality struct {
	idle
	images cow.Map[string, imageState]
}

type imageState struct {
	// The scheduler takes the size from the first node that it saw. That is an accident, so the largest counts.
	sizes cow.Map[int64, int]
	nodes postings.Set
}

func (s *imageState) Fork() imageState { return imageState{s.sizes.Fork(), s.nodes.Fork()} }

type nodeImage struct {
	name string
	size int64
}

// nodeImages are those of one node. All nodes share one copy of each.
type nodeImages []unique.Handle[nodeImage]

func (p *imageLocality) Fork() framework.Plugin { return &imageLocality{images: p.images.Fork()} }

func (*imageLocality) AppendKey(key []byte, pod *corev1.Pod) []byte {
	for c := range resources.Containers(&pod.Spec) {
		key = framework.AppendText(key, c.Image)
	}
	return framework.AppendText(append(key, 0), imageVolumes(&pod.Spec)...)
}

func imageVolumes(spec *corev1.PodSpec) (images []string) {
	for i := range spec.Volumes {
		if v := spec.Volumes[i].Image; v != nil {
			images = append(images, v.Reference)
		}
	}
	return images
}

func imagesOf(node *corev1.Node) iter.Seq[nodeImage] {
	return func(yield func(nodeImage) bool) {
		for _, image := range node.Status.Images {
			for _, name := range image.Names {
				if !yield(nodeImage{name, max(image.SizeBytes, 0)}) {
					return
				}
			}
		}
	}
}

func (*imageLocality) ReadNode(node *corev1.Node, _ runtime.Object, stored *framework.NodeInfo) (any, error) {
	images := framework.NodeData[nodeImages](stored)
	count, same := 0, true
	for image := range imagesOf(node) {
		count, same = count+1, same && count < len(images) && images[count].Value() == image
	}
	if count == 0 {
		return nil, nil
	}
	if same && count == len(images) {
		return images, nil
	}
	images = make(nodeImages, 0, count)
	for image := range imagesOf(node) {
		images = append(images, unique.Make(image))
	}
	return images, nil
}

func (p *imageLocality) IndexNode(n *framework.NodeInfo, present bool) {
	for _, handle := range framework.NodeData[nodeImages](n) {
		image := handle.Value()
		state := p.images.Edit(image.name)
		cow.Count(&state.sizes, image.size, present)
		state.nodes.Put(n.Slot, present)
		if state.nodes.Len() == 0 {
			p.images.Delete(image.name)
		}
	}
}

func (p *imageLocality) ScoreNodes(c *framework.Cycle, scores *framework.Tiers) error {
	if p.images.Len() == 0 {
		return nil
	}
	images := make([]string, 0, 8)
	for container := range resources.Containers(&c.Pod.Spec) {
		images = append(images, container.Image)
	}
	counted := len(images)
	if c.Release.AtLeast(36) {
		images = append(images, imageVolumes(&c.Pod.Spec)...)
	}
	if c.Release.AtLeast(37) {
		counted = len(images)
	}
	most, pulled := largestImage*int64(max(counted, 1)), c.NewBits()
	for _, name := range images {
		if strings.LastIndex(name, ":") <= strings.LastIndex(name, "/") {
			name += ":latest"
		}
		if state := p.images.Ref(name); state != nil {
			var size int64
			for reported := range state.sizes.All() {
				size = max(size, reported)
			}
			clear(pulled)
			state.nodes.AddTo(pulled)
			scores.Add(pulled, math.Floor(min(float64(size)*(float64(state.nodes.Len())/float64(c.Names.Len())), float64(most))))
		}
	}
	scores.Normalize(func(size, _, _ int64) int64 {
		return framework.MaxScore * (min(max(size, smallestImages), most) - smallestImages) / (most - smallestImages)
	})
	return nil
}
