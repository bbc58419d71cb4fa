package newer

// PreventsSchedulingIfMissing reads whether a CSIDriver keeps the pods that use it off the nodes that
// lack it, from Kubernetes 1.36.
func PreventsSchedulingIfMissing(driver any) (bool, error) {
	return Field[bool](driver, "spec", "preventPodSchedulingIfMissing")
}
