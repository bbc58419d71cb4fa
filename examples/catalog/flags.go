package main

import (
	"errors"
	"flag"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubematch/kubematch/instancetype/azure"
	"github.com/kubematch/kubematch/instancetype/ec2"
	"github.com/kubematch/kubematch/internal/api/amount"
)

const regionUsage = "keep only the zones and prices of this `region`, and label the types with it"

func ec2Flags(flags *flag.FlagSet) *ec2.Options {
	o := &ec2.Options{VMMemoryOverhead: overheadFlag(flags), EvictionHard: corev1.ResourceList{}, EvictionHardPercent: map[corev1.ResourceName]float64{}}
	flags.StringVar(&o.Region, "region", "", regionUsage)
	flags.Func("root-volume", "the `size` of the disk behind ephemeral-storage (default 20Gi)", func(text string) (err error) {
		o.RootVolume, err = amount.Parse(text)
		return err
	})
	flags.BoolVar(&o.InstanceStoreRAID0, "raid0", false, "put ephemeral-storage on the local disks of the types that have any")
	countFlag(flags, &o.MaxPods, "max-pods", "the `number` of pods on a node (default: what its interfaces allow)")
	countFlag(flags, &o.PodsPerCore, "pods-per-core", "the most pods for each vCPU, as a `number`")
	countFlag(flags, &o.ReservedENIs, "reserved-enis", "the `number` of interfaces that are not for pods")
	resourcesFlag(flags, &o.KubeReserved, "kube-reserved", "what the kubelet keeps")
	resourcesFlag(flags, &o.SystemReserved, "system-reserved", "what the system keeps")
	pairsFlag(flags, "eviction-hard", "the eviction thresholds, as a `list` such as memory.available=500Mi,nodefs.available=15%", func(name corev1.ResourceName, text string) (err error) {
		if number, isShare := strings.CutSuffix(text, "%"); isShare {
			o.EvictionHardPercent[name], err = strconv.ParseFloat(number, 64)
		} else {
			o.EvictionHard[name], err = amount.Parse(text)
		}
		return err
	})
	return o
}

func azureFlags(flags *flag.FlagSet) *azure.Options {
	o := &azure.Options{VMMemoryOverhead: overheadFlag(flags)}
	flags.StringVar(&o.Region, "region", "", regionUsage)
	countFlag(flags, &o.MaxPods, "max-pods", "the `number` of pods on a node (default 250, as with an overlay network)")
	return o
}

func overheadFlag(flags *flag.FlagSet) *float64 {
	return flags.Float64("vm-memory-overhead", 0.075, "the `share` of memory that the machine keeps")
}

func countFlag(flags *flag.FlagSet, count *int32, name, usage string) {
	flags.Func(name, usage, func(text string) error {
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("must be a whole number, 0 or more")
		}
		*count = int32(n)
		return nil
	})
}

func resourcesFlag(flags *flag.FlagSet, list *corev1.ResourceList, name, usage string) {
	*list = corev1.ResourceList{}
	pairsFlag(flags, name, usage+", as a `list` such as cpu=500m,memory=1Gi", func(name corev1.ResourceName, text string) (err error) {
		(*list)[name], err = amount.Parse(text)
		return err
	})
}

func pairsFlag(flags *flag.FlagSet, name, usage string, set func(corev1.ResourceName, string) error) {
	flags.Func(name, usage, func(text string) error {
		for pair := range strings.SplitSeq(text, ",") {
			key, value, ok := strings.Cut(pair, "=")
			if !ok {
				return fmt.Errorf("%q must be NAME=AMOUNT", pair)
			}
			if err := set(corev1.ResourceName(strings.TrimSpace(key)), strings.TrimSpace(value)); err != nil {
				return err
			}
		}
		return nil
	})
}
