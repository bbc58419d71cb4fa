package device

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kubematch/kubematch/release"
)

// view is what one node sees of a pool.
type view struct {
	// digest covers what the search reads, but for the results of selectors and the attributes of constraints.
	digest digest
	slices []*slice // those with devices
	// bindsLate says that a device has binding conditions, which puts the pool after the others.
	bindsLate bool

	pool    *Pool
	devices []device
	// counters is what is left of each shared counter.
	counters []resource.Quantity
	// uncounted says that a device in use has drawn an amount that is not known.
	uncounted bool
	// incomplete and invalid say what is wrong with the pool, if anything.
	incomplete, invalid string
}

// device is one device of a view.
type device struct {
	*resourcev1.Device
	usage
	slice *slice
	// elsewhere says that the device's own node selection leaves the node out.
	elsewhere bool
	draws     []draw
}

func (d *device) String() string { return d.slice.Driver + "/" + d.slice.Pool.Name + "/" + d.Name }

// fill lists the devices of the slices that the node reaches. Counters may be in any of counting.
func (v *view) fill(reached, counting []*slice, node *corev1.Node) error {
	names := sets.New[string]()
	for _, s := range reached {
		if len(s.Devices) > 0 {
			v.slices = append(v.slices, s)
		}
		for i := range s.Devices {
			d := &s.Devices[i]
			if names.Has(d.Name) {
				return fmt.Errorf("duplicate device name %s", d.Name)
			}
			names.Insert(d.Name)
			v.bindsLate = v.bindsLate || len(d.BindingConditions) > 0
			v.devices = append(v.devices, device{Device: d, usage: v.pool.usage[d.Name], slice: s, elsewhere: !deviceReaches(&s.ResourceSliceSpec, d, node)})
		}
	}
	if !v.pool.release.Enabled(release.DRAPartitionableDevices) {
		return nil
	}
	return v.fillCounters(counting)
}

func (v *view) describe() []byte {
	b := fmt.Appendf(nil, "%t %t %t", v.incomplete == "", v.invalid == "", v.uncounted)
	for _, s := range v.slices {
		b = append(append(b, '['), s.shape[:]...)
	}
	for _, left := range v.counters {
		b = fmt.Appendf(b, " counter%v", &left)
	}
	for i := range v.devices {
		d := &v.devices[i]
		b = append(b, '{', bit(d.elsewhere), bit(d.exclusive), bit(d.shared), bit(len(d.ConsumesCounters) > 0))
		for _, draw := range d.draws {
			b = fmt.Appendf(b, " draw%d %v %t", draw.counter, &draw.amount, draw.known)
		}
		if len(d.consumed) > 0 {
			for _, name := range slices.Sorted(maps.Keys(d.consumed)) {
				consumed := d.consumed[name]
				b = fmt.Appendf(b, " consumed%q%v", name, &consumed)
			}
		}
	}
	return b
}

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}
