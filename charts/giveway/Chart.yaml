apiVersion: v2
name: giveway
description: A batch scheduler for Kubernetes whose jobs give way to more urgent ones
type: application
version: 0.1.0
appVersion: 0.1.0
# Older API servers cannot select jobs by status.jobId.
kubeVersion: ">=1.32.0-0"
keywords: [hpc, batch, scheduler, preemption, slurm]
