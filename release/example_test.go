package release_test

import (
	"fmt"

	"github.com/kubematch/kubematch/release"
)

func ExampleParse() {
	r, err := release.Parse("v1.36.2-eks-1a2b3c", map[string]bool{"GangScheduling": true})
	fmt.Println(r, err)
	fmt.Println(r.Enabled(release.NodeDeclaredFeatures), r.Unmodelled(release.Scheduling))

	_, err = release.Parse("1.37", map[string]bool{"NodeDeclaredFeatures": false})
	fmt.Println(err)
	// Output:
	// 1.36 <nil>
	// true [GangScheduling]
	// feature gate NodeDeclaredFeatures is locked to true in Kubernetes 1.37
}
