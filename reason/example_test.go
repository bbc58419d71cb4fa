package reason_test

import (
	"fmt"

	"github.com/kubematch/kubematch/reason"
)

func ExampleReason_Redacted() {
	r := reason.Reason{Code: reason.LabelMismatch, Field: "spec.nodeSelector[disk]", Subject: "disk", Want: "disk=ssd", Found: "disk=hdd"}
	fmt.Println(r)
	fmt.Println(r.Redacted())
	// Output:
	// needs disk=ssd, but found disk=hdd
	// needs disk=ssd
}
