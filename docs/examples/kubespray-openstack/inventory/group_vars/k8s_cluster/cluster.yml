cluster_name: cluster.local
cloud_provider: external
external_cloud_provider: openstack
