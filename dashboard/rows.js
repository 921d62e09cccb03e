// What the dashboard asks, from top to bottom.

import { bars, figure, graph } from "./panels.js";

/**
 * A gauge whose series stay the same when another operator takes the lead.
 * @param {string} name
 * @param {string} labels all that it has
 */
const gauge = (name, labels) => `max by (${labels}) (giveway_${name})`;

/**
 * @param {number} fraction
 * @param {string} histogram
 * @param {string} [labels]
 */
const quantile = (fraction, histogram, labels = "le") =>
  `histogram_quantile(${fraction}, sum by (${labels}) (rate(giveway_${histogram}_bucket[$__rate_interval])))`;

const ready = gauge("node_ready", "node");
const capacity = gauge("node_capacity_cpus", "node");
const running = gauge("account_running_cpus", "account");
const floor = gauge("account_floor_cpus", "account");
const busiest = "Only the 200 accounts with the most recent usage are shown.";

const health = [
  figure({
    title: "Leader",
    description: "No job starts without an operator that leads.",
    queries: { leaders: "sum(giveway_leader) or vector(0)" },
    words: { 0: "None", 1: "Leading" },
    colours: ["red", [1, "green"], [2, "orange"]],
  }),
  figure({
    title: "Nodes ready",
    description: "Nodes whose agent is connected.",
    queries: { ready: `sum(${ready})` },
    colours: ["red", [1, "green"]],
  }),
  figure({
    title: "Nodes lost or faulty",
    description: "Nodes that are not connected, or that a fault keeps from new work. See: giveway nodes",
    queries: { nodes: `sum(1 - ${ready}) + sum(${gauge("node_problem", "node")})` },
    colours: ["green", [1, "red"]],
  }),
  figure({
    title: "Failed API calls",
    description: "The share of the operator's calls to the API server that failed in the last five minutes.",
    queries: {
      failed:
        '(sum(rate(giveway_api_requests_total{result="failure"}[5m])) or vector(0))' +
        " / sum(rate(giveway_api_requests_total[5m]))",
    },
    unit: "percentunit",
    colours: ["green", [0.05, "orange"], [0.25, "red"]],
  }),
  figure({
    title: "Scheduling round",
    description: "The mean time that a round of decisions took in the last five minutes.",
    queries: {
      mean:
        "sum(rate(giveway_scheduling_seconds_sum[5m]))" +
        " / clamp_min(sum(rate(giveway_scheduling_seconds_count[5m])), 1e-9)",
    },
    unit: "s",
    colours: ["green", [0.5, "orange"], [2.5, "red"]],
  }),
  figure({
    title: "First certificate expires in",
    description:
      "The authority's or a node's. Nodes renew theirs halfway; the authority is yours to replace.",
    queries: { left: "min(giveway_certificate_expiry_timestamp_seconds) - time()" },
    unit: "s",
    colours: ["red", [7 * 86400, "orange"], [60 * 86400, "green"]],
  }),
];

const load = [
  graph({
    title: "CPUs by tier",
    description: "CPUs that running jobs hold, under what the ready nodes offer.",
    queries: {
      "{{tier}}": gauge("tier_allocated_cpus", "tier"),
      capacity: `sum(${capacity} * ${ready})`,
    },
    stacked: true,
    reference: "capacity",
    width: 10,
  }),
  graph({
    title: "Allocated share",
    description: "Of the ready nodes. A frozen job keeps its GPUs, and the memory that it uses.",
    queries: { "{{resource}}": gauge("cluster_utilization_ratio", "resource") },
    unit: "percentunit",
    max: 1,
    width: 7,
  }),
  bars({
    title: "CPUs by node",
    description: "The share of each node's CPUs that jobs hold, the fullest first.",
    queries: { "{{node}}": `sort_desc(${gauge("node_allocated_cpus", "node")} / (${capacity} > 0))` },
    unit: "percentunit",
    max: 1,
    width: 7,
  }),
];

/** @param {string} name */
const ofAllNodes = (name) => `sum(${gauge(`node_${name}_bytes`, "node")})`;

const memory = [
  graph({
    title: "Memory",
    description: "What jobs hold, and what they use of that. A freeze frees the difference.",
    queries: {
      allocated: ofAllNodes("allocated_memory"),
      "in use": ofAllNodes("used_memory"),
      capacity: ofAllNodes("capacity_memory"),
    },
    reference: "capacity",
    unit: "bytes",
    width: 10,
  }),
  graph({
    title: "Swapped out",
    description: "Jobs' memory in swap, under what the agents' --swap offers.",
    queries: { swapped: ofAllNodes("swapped"), capacity: ofAllNodes("capacity_swap") },
    reference: "capacity",
    unit: "bytes",
    width: 7,
  }),
  graph({
    title: "Dumped",
    description: "Jobs that wait on disk, under what the agents' --checkpoint-size offers.",
    queries: {
      dumped: `sum(${gauge("store_dumped_bytes", "store")}) or vector(0)`,
      capacity: `sum(${gauge("store_capacity_bytes", "store")}) or vector(0)`,
    },
    reference: "capacity",
    unit: "bytes",
    width: 7,
  }),
];

const poolCapacity = (resource = ".+") => gauge(`pool_capacity{resource=~"${resource}"}`, "pool, resource");
const poolAllocated = (resource = ".+") => gauge(`pool_allocated{resource=~"${resource}"}`, "pool, resource");
const gpus = gauge("node_capacity_gpus", "node");
const allocatedGpus = gauge("node_allocated_gpus", "node");

const pools = [
  graph({
    title: "CPUs by pool",
    description: "CPUs that jobs hold, under what each pool's ready nodes offer.",
    queries: { "{{pool}}": poolAllocated("cpu"), "{{pool}} capacity": poolCapacity("cpu") },
    reference: ".* capacity",
    width: 10,
  }),
  bars({
    title: "Allocated share by pool",
    description: "Of each resource on its ready nodes, the site's own among them. The fullest comes first.",
    queries: { "{{pool}} {{resource}}": `sort_desc(${poolAllocated()} / (${poolCapacity()} > 0))` },
    unit: "percentunit",
    max: 1,
    width: 7,
  }),
  graph({
    title: "Licences",
    description: "Those that jobs hold, under how many there are.",
    queries: {
      "{{license}}": gauge("license_used", "license"),
      "{{license}} total": gauge("license_capacity", "license"),
    },
    reference: ".* total",
    width: 7,
  }),
];

const accelerators = [
  graph({
    title: "GPUs by pool",
    description: "GPUs that jobs hold, under what the ready nodes offer. A frozen job keeps its GPUs.",
    queries: {
      "{{pool}}": `${poolAllocated("gpu")} and ${poolCapacity("gpu")} > 0`,
      capacity: `sum(${poolCapacity("gpu")})`,
    },
    stacked: true,
    reference: "capacity",
    width: 10,
  }),
  bars({
    title: "GPUs by node",
    description: "The share of each node's GPUs that jobs hold, the fullest first.",
    queries: { "{{node}}": `sort_desc(${allocatedGpus} / (${gpus} > 0))` },
    unit: "percentunit",
    max: 1,
    width: 7,
  }),
  bars({
    title: "GPU hours by account",
    description: `All that each has been charged. ${busiest}`,
    queries: { "{{account}}": `sort_desc(${gauge("account_used_gpu_seconds", "account")} / 3600)` },
    width: 7,
  }),
];

const preemption = [
  bars({
    title: "Who preempts whom",
    description: "Jobs and array tasks that gave way in the time range, and how.",
    queries: {
      "{{preemptor_tier}} → {{victim_tier}} ({{action}})":
        "sort_desc(round(sum by (preemptor_tier, victim_tier, action)" +
        " (increase(giveway_preemptions_total[$__range]))))",
    },
    width: 12,
  }),
  graph({
    title: "Preemptions a minute",
    description: "By the preemptor's tier and the victim's.",
    queries: {
      "{{preemptor_tier}} → {{victim_tier}}":
        "60 * sum by (preemptor_tier, victim_tier) (rate(giveway_preemptions_total[$__rate_interval]))",
    },
    stacked: true,
    width: 12,
  }),
  graph({
    title: "Time to make room",
    description: "From telling the victims to starting the preemptor. It includes the grace that they take.",
    queries: {
      median: quantile(0.5, "preemption_latency_seconds"),
      "95th percentile": quantile(0.95, "preemption_latency_seconds"),
    },
    unit: "s",
    width: 12,
  }),
  bars({
    title: "CPU hours lost",
    description: "In attempts that were thrown away in the time range. Suspending a job loses none.",
    queries: {
      "{{tier}}": "sort_desc(sum by (tier) (increase(giveway_lost_cpu_seconds_total[$__range])) / 3600)",
    },
    colours: ["orange"],
    width: 12,
  }),
];

const waiting = [
  graph({
    title: "Wait before a start",
    description: "From submission or requeueing, for the jobs that started at that time.",
    queries: {
      "{{tier}} median": quantile(0.5, "job_wait_seconds", "tier, le"),
      "{{tier}} 95th percentile": quantile(0.95, "job_wait_seconds", "tier, le"),
    },
    unit: "s",
    width: 12,
  }),
  graph({
    title: "Longest wait so far",
    description: "Of the jobs that lack only room. Held jobs, dependencies and spent budgets do not count.",
    queries: { "{{tier}}": gauge("longest_wait_seconds", "tier") },
    unit: "s",
    width: 12,
  }),
  graph({
    title: "Why jobs wait",
    description: "Pending and suspended jobs by reason. For one job, ask: giveway why JOB",
    queries: { "{{reason}}": gauge("waiting_jobs", "reason") },
    stacked: true,
    width: 12,
  }),
  graph({
    title: "Unfinished jobs",
    description: "By phase. An array counts as one.",
    queries: {
      "{{phase}}": `sum by (phase) (${gauge('jobs{phase=~"Pending|Running|Suspended|Stopping"}', "tier, phase")})`,
    },
    stacked: true,
    width: 12,
  }),
];

const accounts = [
  graph({
    title: "CPUs against the floor",
    description: "While an account runs less than its floor, past usage does not hold it back.",
    queries: { "{{account}}": running, "{{account}} floor": floor },
    reference: ".* floor",
    width: 10,
  }),
  bars({
    title: "Budget spent",
    description: "For the accounts that have one.",
    queries: { "{{account}}": `sort_desc(${gauge("account_budget_used_ratio", "account")})` },
    unit: "percentunit",
    max: 1,
    colours: ["green", [0.8, "orange"], [0.95, "red"]],
    width: 7,
  }),
  bars({
    title: "Fair-share factor",
    description: "From 0 to 1. Recent usage lowers it, and higher goes first.",
    queries: { "{{account}}": `sort_desc(${gauge("account_fair_share_ratio", "account")})` },
    max: 1,
    width: 7,
  }),
  graph({
    title: "GPUs by account",
    description: `GPUs that running jobs hold. ${busiest}`,
    queries: { "{{account}}": gauge("account_running_gpus", "account") },
    width: 12,
  }),
  bars({
    title: "Limit in use",
    description: "For the accounts that have one: the fullest of its CPUs, memory, GPUs and jobs.",
    queries: { "{{account}}": `sort_desc(${gauge("account_limit_used_ratio", "account")})` },
    unit: "percentunit",
    max: 1,
    colours: ["green", [0.9, "orange"]],
    width: 12,
  }),
];

const history = [
  graph({
    title: "History up",
    description: "1 while the history takes records. The operator's log says why it does not.",
    queries: { up: "min(giveway_history_up)" },
    max: 1,
    width: 12,
  }),
  graph({
    title: "Records waiting",
    description: "What the leader has yet to write to the history.",
    queries: { waiting: "max(giveway_history_waiting_records)" },
    width: 12,
  }),
];

export const rows = {
  "Is it healthy?": health,
  "How full is it?": load,
  "Where is the memory?": memory,
  "How full is each pool?": pools,
  "Who has the GPUs?": accelerators,
  "Who preempts whom, how often, how fast, and at what loss?": preemption,
  "How long do jobs wait, and why?": waiting,
  "Where does each account stand?": accounts,
  "Does the history keep up?": history,
};
