//! The server's rules that compare one field with another, or that the tables cannot say.

mod configuration;
mod definition;
mod network;
mod pod;
mod workload;

use crate::node::Node;

pub(crate) type Relation = fn(Node<'_>);

/// The check for the struct of this name.
pub(crate) fn of(type_name: &str) -> Option<Relation> {
    Some(match type_name {
        "core.v1.Pod" | "core.v1.PodTemplateSpec" => pod::annotations,
        "core.v1.PodSpec" => pod::spec,
        "core.v1.ResourceRequirements" => pod::resources,
        "core.v1.EnvVarSource" => pod::variable_source,
        "core.v1.DownwardAPIVolumeFile" => pod::downward_file,
        "core.v1.ResourceFieldSelector" => pod::resource_field,
        "core.v1.ProjectedVolumeSource" => pod::projected,
        "core.v1.PersistentVolumeClaimSpec" | "core.v1.PersistentVolumeSpec" => pod::access_modes,
        "apps.v1.DeploymentSpec" => workload::deployment,
        "apps.v1.StatefulSetSpec" | "apps.v1.DaemonSetSpec" | "apps.v1.ReplicaSetSpec" => {
            workload::selector
        }
        "batch.v1.Job" => workload::job,
        "autoscaling.v1.HorizontalPodAutoscalerSpec"
        | "autoscaling.v2.HorizontalPodAutoscalerSpec" => workload::autoscaler,
        "autoscaling.v2.HPAScalingRules" => workload::scaling_rules,
        "scheduling.v1.PriorityClass" => workload::priority_class,
        "core.v1.ServiceSpec" => network::service,
        "core.v1.EndpointSubset" => network::port_names,
        "networking.v1.Ingress" => network::ingress,
        "core.v1.Service" => network::source_ranges,
        "networking.v1.NetworkPolicyPort" => network::policy_port,
        "networking.v1.IPBlock" => network::ip_block,
        "core.v1.ConfigMap" => configuration::config_map,
        "core.v1.Namespace" => configuration::namespace,
        "core.v1.Secret" => configuration::secret,
        "core.v1.LimitRangeItem" => configuration::limit_range,
        "admissionregistration.v1.RuleWithOperations"
        | "admissionregistration.v1.NamedRuleWithOperations" => configuration::admission_rule,
        "apiregistration.v1.APIService" => definition::api_service,
        "apiextensions.v1.CustomResourceDefinition" => definition::custom_resource_definition,
        _ => return None,
    })
}
