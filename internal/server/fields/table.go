package fields

// classes sorts the fields of one Go type, by their JSON names with spaces between. A field that is in
// none of the lists is treated as unchecked, and fails TestEveryFieldIsClassed.
type classes struct {
	// checked fields are validated, and followed by each rule that reads them. What lies below them is
	// classed in its turn.
	checked string
	// inert fields cannot change an answer, whatever they hold.
	inert string
	// unchecked fields make a verdict Unknown.
	unchecked string
}

// table classes every field of a pod, of the workloads, and of the Services, claims, budgets and
// autoscalers that come with them.
var table = map[string]classes{
	"ObjectMeta": {
		checked: "name generateName namespace labels annotations ownerReferences finalizers",
		inert:   "selfLink uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds managedFields",
	},
	"OwnerReference":           {checked: "apiVersion kind name uid controller", inert: "blockOwnerDeletion"},
	"LabelSelector":            {checked: "matchLabels matchExpressions"},
	"LabelSelectorRequirement": {checked: "key operator values"},

	"Pod":             topLevel,
	"PodTemplateSpec": {checked: "metadata spec"},
	"PodSpec": {
		checked: `volumes initContainers containers ephemeralContainers restartPolicy terminationGracePeriodSeconds activeDeadlineSeconds
			dnsPolicy dnsConfig nodeSelector serviceAccountName serviceAccount nodeName hostNetwork hostPID hostIPC hostUsers
			shareProcessNamespace securityContext hostname subdomain affinity schedulerName tolerations hostAliases priorityClassName
			priority preemptionPolicy readinessGates runtimeClassName overhead topologySpreadConstraints os schedulingGates
			resourceClaims resources schedulingGroup`,
		inert:     "automountServiceAccountToken imagePullSecrets enableServiceLinks setHostnameAsFQDN",
		unchecked: "hostnameOverride workloadRef evictionResponders podNetwork",
	},
	"EphemeralContainer":       {inert: "*"}, // No new pod may have one.
	"PodOS":                    {checked: "name"},
	"PodSchedulingGate":        {checked: "name"},
	"PodSchedulingGroup":       {checked: "podGroupName"},
	"PodReadinessGate":         {checked: "conditionType"},
	"PodResourceClaim":         {checked: "name resourceClaimName resourceClaimTemplateName"},
	"PodDNSConfig":             {checked: "nameservers searches options"},
	"PodDNSConfigOption":       {checked: "name", inert: "value"},
	"HostAlias":                {checked: "ip hostnames"},
	"Toleration":               {checked: "key operator value effect tolerationSeconds"},
	"Affinity":                 {checked: "nodeAffinity podAffinity podAntiAffinity"},
	"NodeAffinity":             affinity,
	"PodAffinity":              affinity,
	"PodAntiAffinity":          affinity,
	"NodeSelector":             {checked: "nodeSelectorTerms"},
	"NodeSelectorTerm":         {checked: "matchExpressions matchFields"},
	"NodeSelectorRequirement":  {checked: "key operator values"},
	"PreferredSchedulingTerm":  {checked: "weight preference"},
	"WeightedPodAffinityTerm":  {checked: "weight podAffinityTerm"},
	"PodAffinityTerm":          {checked: "labelSelector namespaces topologyKey namespaceSelector matchLabelKeys mismatchLabelKeys"},
	"TopologySpreadConstraint": {checked: "maxSkew topologyKey whenUnsatisfiable labelSelector minDomains nodeAffinityPolicy nodeTaintsPolicy matchLabelKeys"},

	"Container": {
		checked: `name image imagePullPolicy ports env envFrom resources resizePolicy restartPolicy restartPolicyRules volumeMounts
			volumeDevices livenessProbe readinessProbe startupProbe lifecycle terminationMessagePolicy securityContext`,
		inert:     "command args workingDir terminationMessagePath stdin stdinOnce tty",
		unchecked: "hostCgroupNamespace",
	},
	"ContainerRestartRule":            {checked: "action exitCodes"},
	"ContainerRestartRuleOnExitCodes": {checked: "operator values"},

	"ContainerPort":         {checked: "name hostPort containerPort protocol hostIP"},
	"ContainerResizePolicy": {checked: "resourceName restartPolicy"},
	"ResourceRequirements":  {checked: "limits requests claims"},
	"ResourceClaim":         {checked: "name request"}, // A container's use of a claim.
	"EnvVar":                {checked: "name value valueFrom"},
	"EnvVarSource":          {checked: "fieldRef resourceFieldRef configMapKeyRef secretKeyRef", unchecked: "fileKeyRef"},
	"EnvFromSource":         {checked: "prefix configMapRef secretRef"},
	"ObjectFieldSelector":   {checked: "apiVersion fieldPath"},
	"ResourceFieldSelector": {checked: "containerName resource divisor"},
	"ConfigMapKeySelector":  {checked: "name key", inert: "optional"},
	"SecretKeySelector":     {checked: "name key", inert: "optional"},
	"ConfigMapEnvSource":    {checked: "name", inert: "optional"},
	"SecretEnvSource":       {checked: "name", inert: "optional"},
	"VolumeMount":           {checked: "name readOnly recursiveReadOnly mountPath subPath subPathExpr mountPropagation", unchecked: "bindMountOptions"},
	"VolumeDevice":          {checked: "name devicePath"},
	"Probe": {checked: `exec httpGet tcpSocket grpc initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold
		terminationGracePeriodSeconds`},
	"Lifecycle":        {checked: "postStart preStop", unchecked: "stopSignal"},
	"LifecycleHandler": {checked: "exec httpGet tcpSocket sleep"},
	"ExecAction":       {checked: "command"},
	"HTTPGetAction":    {checked: "port host scheme httpHeaders", inert: "path", unchecked: "protocol"},
	"HTTPHeader":       {checked: "name", inert: "value"},
	"TCPSocketAction":  {checked: "port host"},
	"GRPCAction":       {checked: "port", inert: "service", unchecked: "mode"},
	"SleepAction":      {checked: "seconds"},

	"PodSecurityContext": {checked: `seLinuxOptions seLinuxChangePolicy windowsOptions runAsUser runAsGroup runAsNonRoot supplementalGroups
		supplementalGroupsPolicy fsGroup fsGroupChangePolicy sysctls seccompProfile appArmorProfile`},
	"SecurityContext": {
		checked: `capabilities privileged seLinuxOptions windowsOptions runAsUser runAsGroup runAsNonRoot readOnlyRootFilesystem
			allowPrivilegeEscalation procMount seccompProfile appArmorProfile`,
		unchecked: "cgroupOptions",
	},
	"Capabilities":                  {checked: "add drop"},
	"SELinuxOptions":                {checked: "user role type", inert: "level"},
	"Sysctl":                        {checked: "name", inert: "value"},
	"SeccompProfile":                {checked: "type localhostProfile", unchecked: "oci"},
	"AppArmorProfile":               {checked: "type localhostProfile"},
	"WindowsSecurityContextOptions": {checked: "hostProcess", unchecked: "gmsaCredentialSpecName gmsaCredentialSpec runAsUserName"},

	"Volume": {
		checked: "name hostPath emptyDir secret configMap downwardAPI projected persistentVolumeClaim ephemeral csi nfs image",
		unchecked: `gcePersistentDisk awsElasticBlockStore gitRepo iscsi glusterfs rbd flexVolume cinder cephfs flocker fc azureFile
			vsphereVolume quobyte azureDisk photonPersistentDisk portworxVolume scaleIO storageos`,
	},
	"HostPathVolumeSource":              {checked: "path type"},
	"EmptyDirVolumeSource":              {checked: "sizeLimit", inert: "medium", unchecked: "mode"},
	"SecretVolumeSource":                {checked: "secretName items defaultMode", inert: "optional", unchecked: "defaultUser"},
	"ConfigMapVolumeSource":             {checked: "name items defaultMode", inert: "optional", unchecked: "defaultUser"},
	"KeyToPath":                         {checked: "key path mode", unchecked: "user"},
	"DownwardAPIVolumeSource":           {checked: "items defaultMode", unchecked: "defaultUser"},
	"DownwardAPIVolumeFile":             {checked: "path fieldRef resourceFieldRef mode", unchecked: "user"},
	"ProjectedVolumeSource":             {checked: "sources defaultMode", unchecked: "defaultUser"},
	"VolumeProjection":                  {checked: "secret downwardAPI configMap serviceAccountToken", unchecked: "clusterTrustBundle podCertificate"},
	"SecretProjection":                  {checked: "name items", inert: "optional"},
	"ConfigMapProjection":               {checked: "name items", inert: "optional"},
	"DownwardAPIProjection":             {checked: "items"},
	"ServiceAccountTokenProjection":     {checked: "expirationSeconds path", inert: "audience", unchecked: "user"},
	"PersistentVolumeClaimVolumeSource": {checked: "claimName", inert: "readOnly"},
	"EphemeralVolumeSource":             {checked: "volumeClaimTemplate"},
	"PersistentVolumeClaimTemplate":     {checked: "metadata spec"},
	"CSIVolumeSource":                   {checked: "driver nodePublishSecretRef", inert: "readOnly fsType volumeAttributes"},
	"LocalObjectReference":              {checked: "name"},
	"NFSVolumeSource":                   {checked: "server path", inert: "readOnly"},
	"ImageVolumeSource":                 {checked: "reference pullPolicy"},

	"PersistentVolumeClaim": topLevel,
	"PersistentVolumeClaimSpec": {
		checked:   "accessModes selector resources volumeName storageClassName volumeMode volumeAttributesClassName",
		unchecked: "dataSource dataSourceRef",
	},
	"VolumeResourceRequirements": {checked: "requests", inert: "limits"},

	"ReplicationController":     topLevel,
	"ReplicationControllerSpec": {checked: "replicas minReadySeconds selector template"},
	"ReplicaSet":                topLevel,
	"ReplicaSetSpec":            {checked: "replicas minReadySeconds selector template"},
	"Deployment":                topLevel,
	"DeploymentSpec": {
		checked:   "replicas selector template strategy minReadySeconds revisionHistoryLimit paused progressDeadlineSeconds",
		unchecked: "scheduling",
	},
	"DeploymentStrategy":      strategy,
	"RollingUpdateDeployment": {checked: "maxUnavailable maxSurge"},
	"StatefulSet":             topLevel,
	"StatefulSetSpec": {
		checked: `replicas selector template volumeClaimTemplates serviceName podManagementPolicy updateStrategy minReadySeconds
			persistentVolumeClaimRetentionPolicy ordinals`,
		inert: "revisionHistoryLimit",
	},
	"StatefulSetUpdateStrategy":                       strategy,
	"RollingUpdateStatefulSetStrategy":                {checked: "partition maxUnavailable"},
	"StatefulSetPersistentVolumeClaimRetentionPolicy": {checked: "whenDeleted whenScaled"},
	"StatefulSetOrdinals":                             {checked: "start"},
	"DaemonSet":                                       topLevel,
	"DaemonSetSpec":                                   {checked: "selector template updateStrategy minReadySeconds revisionHistoryLimit"},
	"DaemonSetUpdateStrategy":                         strategy,
	"RollingUpdateDaemonSet":                          {checked: "maxUnavailable maxSurge"},

	"Job": topLevel,
	"JobSpec": {
		checked: `parallelism completions activeDeadlineSeconds podFailurePolicy successPolicy backoffLimit backoffLimitPerIndex
			maxFailedIndexes selector manualSelector template ttlSecondsAfterFinished completionMode suspend podReplacementPolicy managedBy`,
		unchecked: "scheduling",
	},
	"PodFailurePolicy":                       {checked: "rules"},
	"PodFailurePolicyRule":                   {checked: "action onExitCodes onPodConditions", unchecked: "name"},
	"PodFailurePolicyOnExitCodesRequirement": {checked: "containerName operator values"},
	"PodFailurePolicyOnPodConditionsPattern": {checked: "type status"},
	"SuccessPolicy":                          {checked: "rules"},
	"SuccessPolicyRule":                      {checked: "succeededIndexes succeededCount"},
	"CronJob":                                topLevel,
	"CronJobSpec": {checked: `schedule timeZone startingDeadlineSeconds concurrencyPolicy suspend jobTemplate successfulJobsHistoryLimit
		failedJobsHistoryLimit`},
	"JobTemplateSpec": {checked: "metadata spec"},

	"Service": topLevel,
	"ServiceSpec": {
		checked: `ports selector clusterIP clusterIPs type sessionAffinity sessionAffinityConfig loadBalancerSourceRanges externalName
			externalTrafficPolicy healthCheckNodePort ipFamilies ipFamilyPolicy allocateLoadBalancerNodePorts loadBalancerClass
			internalTrafficPolicy trafficDistribution externalIPs`,
		inert: "loadBalancerIP publishNotReadyAddresses",
	},
	"ServicePort":           {checked: "name protocol appProtocol port targetPort nodePort"},
	"SessionAffinityConfig": {checked: "clientIP"},
	"ClientIPConfig":        {checked: "timeoutSeconds"},

	"PodDisruptionBudget":     topLevel,
	"PodDisruptionBudgetSpec": {checked: "minAvailable selector maxUnavailable unhealthyPodEvictionPolicy"},

	"HorizontalPodAutoscaler":         topLevel,
	"HorizontalPodAutoscalerSpec":     {checked: "scaleTargetRef minReplicas maxReplicas metrics behavior targetCPUUtilizationPercentage"},
	"CrossVersionObjectReference":     {checked: "kind name apiVersion"},
	"MetricSpec":                      {checked: "type object pods resource containerResource external"},
	"ObjectMetricSource":              {checked: "describedObject target metric"},
	"PodsMetricSource":                {checked: "metric target"},
	"ResourceMetricSource":            {checked: "name target"},
	"ContainerResourceMetricSource":   {checked: "name target container"},
	"ExternalMetricSource":            {checked: "metric target"},
	"MetricIdentifier":                {checked: "name", inert: "selector"},
	"MetricTarget":                    {checked: "type value averageValue averageUtilization"},
	"HorizontalPodAutoscalerBehavior": {checked: "scaleUp scaleDown"},
	"HPAScalingRules":                 {checked: "stabilizationWindowSeconds selectPolicy policies tolerance"},
	"HPAScalingPolicy":                {checked: "type value periodSeconds"},
}

var (
	topLevel = classes{checked: "apiVersion kind metadata spec", inert: "status"}
	strategy = classes{checked: "type rollingUpdate"}
	affinity = classes{checked: "requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution"}
)

// added holds, for each minor version, the fields that it added to the built-in kinds, as Type.field.
var added = map[int]string{
	33: `Lifecycle.stopSignal HPAScalingRules.tolerance CSIDriverSpec.nodeAllocatableUpdatePeriodSeconds EndpointHints.forNodes`,
	34: `PodSpec.hostnameOverride Container.restartPolicyRules EnvVarSource.fileKeyRef VolumeProjection.podCertificate`,
	35: `PodSpec.workloadRef PodCertificateProjection.userAnnotations CSIDriverSpec.serviceAccountTokenInSecrets`,
	36: `PodSpec.schedulingGroup CSIDriverSpec.preventPodSchedulingIfMissing Device.nodeAllocatableResourceMappings
		DeviceAttribute.ints DeviceAttribute.bools DeviceAttribute.strings DeviceAttribute.versions`,
	37: `PodSpec.evictionResponders VolumeMount.bindMountOptions HTTPGetAction.protocol GRPCAction.mode EmptyDirVolumeSource.mode
		SecretVolumeSource.defaultUser ConfigMapVolumeSource.defaultUser ProjectedVolumeSource.defaultUser DownwardAPIVolumeSource.defaultUser
		KeyToPath.user DownwardAPIVolumeFile.user ServiceAccountTokenProjection.user ClusterTrustBundleProjection.user
		PodCertificateProjection.user JobSpec.scheduling NodeSpec.podPreemptionPolicy CSINode.status ResourceSliceSpec.partitionTypeAttribute
		ResourceSliceSpec.skipNodeOperations Device.nodeAllocatableResources DeviceCounterConsumption.compatibilityGroups
		ExactDeviceRequest.derivedAttributes DeviceSubRequest.derivedAttributes`,
	38: `PodSpec.podNetwork Container.hostCgroupNamespace SecurityContext.cgroupOptions SeccompProfile.oci DeploymentSpec.scheduling
		PodFailurePolicyRule.name CSINodeSpec.driverRegistrations Counter.consumptionPolicy DeviceClassSpec.extendedResourceRequest
		DeviceTaintSelector.all`,
}

// Served returns the first minor version that serves a built-in kind in its version v1, or 0 if all do.
func Served(kind string) int {
	switch kind {
	case "IPAddress", "ServiceCIDR":
		return 33
	case "DeviceClass", "ResourceClaim", "ResourceClaimTemplate", "ResourceSlice", "VolumeAttributesClass":
		return 34
	case "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding":
		return 36
	case "ClusterTrustBundle", "DeviceTaintRule", "PodCertificateRequest":
		return 37
	}
	return 0
}
