package plane

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
)

// Kubeconfig returns a file for kubectl. Its current context may do anything, and for each user
// there is a context of that name, with only the rights that the test grants.
func (p *Plane) Kubeconfig(t *testing.T, users ...string) string {
	t.Helper()
	config, err := clientcmd.LoadFromFile(p.kubeconfig)
	require.NoError(t, err)
	admin := config.Contexts[config.CurrentContext]
	for _, user := range users {
		credentials, context := config.AuthInfos[admin.AuthInfo].DeepCopy(), admin.DeepCopy()
		credentials.Impersonate, context.AuthInfo = user, user
		config.AuthInfos[user], config.Contexts[user] = credentials, context
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, path))
	return path
}
