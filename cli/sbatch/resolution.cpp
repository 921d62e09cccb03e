// The half of translation.hpp that looks at the cluster.
#include <fmt/core.h>

#include <set>

#include <climits>
#include "api/indices.hpp"
#include "cli/client/jobs.hpp"
#include "cli/client/nodes.hpp"
#include "cli/sbatch/translation.hpp"
#include "manifest/partitions.hpp"

namespace giveway::cli {
namespace {

void chooseTier(api::JobSpec& spec, const std::string& partition) {
  if (!spec.tier.empty() && spec.tier != partition) {
    throw InputError(
        fmt::format("the partition {} is a tier, and the job already has the tier {}", partition, spec.tier));
  }
  spec.tier = partition;
}

std::string tierNames(Cluster& cluster) {
  Words names;
  for (const api::Tier& tier : cluster.tiers()) names.push_back(tier.metadata.name);
  return valueOr(join(names, ", "), "none");
}

// A ComputePool may have no nodes yet, as before pilots bring any.
bool isPool(const std::string& name, Cluster& cluster) {
  return cluster.gateway().hasPool(name) ||
         (cluster.tierNamed(name) == nullptr && cluster.poolNamed(name) != nullptr);
}

void resolvePartitions(Request& request, api::JobSpec& whole, Cluster& cluster) {
  api::JobSpec& spec = request.spec;
  const std::string qos = std::exchange(spec.tier, manifest::objectNameOf(spec.tier));
  for (const std::string& partition : request.partitions) {
    const std::string name = manifest::objectNameOf(partition);
    if (const api::Tier* tier = manifest::tierOfPartition(name, cluster.tiers())) {
      manifest::enterPartition(spec, name, *tier, cluster.nodes(), request.partitions.size() > 1);
    } else if (isPool(partition, cluster)) {
      spec.pools.push_back(partition);
    } else if (name != partition && isPool(name, cluster)) {
      spec.pools.push_back(name);
    } else if (cluster.tierNamed(name) != nullptr) {
      chooseTier(whole, name);
    } else {
      throw InputError(fmt::format("invalid partition specified: {}; the pools are: {}; the tiers are: {}",
                                   partition, valueOr(join(cluster.pools(), ", "), "none"),
                                   tierNames(cluster)));
    }
  }
  if (!qos.empty() && cluster.tierNamed(spec.tier) == nullptr)
    throw InputError(fmt::format("invalid qos specified: {}; the tiers are: {}", qos, tierNames(cluster)));
}

using Label = std::pair<std::string, std::string>;

// A feature is a label's value, or the key of a label that says true.
std::optional<Label> labelFor(const std::string& feature, Cluster& cluster) {
  std::set<Label> labels;
  for (const api::Node& node : cluster.nodes()) {
    for (const auto& [key, value] : node.metadata.labels) {
      if (value == feature || (key == feature && value == "true")) labels.emplace(key, value);
    }
  }
  if (labels.contains({feature, "true"})) return Label(feature, "true");  // a100 may be a type of GPU too
  if (labels.size() == 1) return *labels.begin();
  if (labels.empty()) return std::nullopt;
  Words choices;
  for (const auto& [key, value] : labels) choices.push_back(fmt::format("{}={}", key, value));
  throw InputError(
      fmt::format("--constraint: {} could mean {}; write one of those", feature, join(choices, " or ")));
}

using LabelOfFeature = std::function<std::optional<Label>(const std::string&)>;

// A choice that no node could meet is left out, so long as another remains.
std::vector<api::Labels> selectorsFor(const FeatureChoice& choice, const api::Labels& ofPartition,
                                      const LabelOfFeature& labelOf, Words& warnings) {
  std::vector<api::Labels> selectors;
  Words flaws;
  for (const std::set<std::string>& features : choice) {
    api::Labels labels = ofPartition;
    std::string flaw;
    for (const std::string& feature : features) {
      const auto equals = feature.find('=');
      const auto label = equals == std::string::npos
                             ? labelOf(feature)
                             : Label(feature.substr(0, equals), feature.substr(equals + 1));
      if (!label) {
        flaw = "--constraint: no node has a label that says " + feature;
      } else if (labels.insert(*label).first->second != label->second) {
        flaw = "--constraint: no node can have two values for the label " + label->first;
      }
    }
    flaw.empty() ? selectors.push_back(std::move(labels)) : flaws.push_back(flaw);
  }
  if (selectors.empty()) throw InputError(flaws.front());
  std::ranges::copy_if(flaws, std::back_inserter(warnings),
                       [&](const std::string& flaw) { return !contains(warnings, flaw); });
  return selectors;
}

void selectNodes(Request& request, bool isFirst, const LabelOfFeature& labelOf, Words& warnings) {
  const Constraint& constraint = request.constraint;
  if (constraint.isSameForAll && !isFirst)
    throw InputError("--constraint: [a|b] is only for the first component");
  const api::Labels ofPartition = std::exchange(request.spec.nodeSelector, {});
  std::vector<api::Labels> selectors = selectorsFor(constraint.ofAll, ofPartition, labelOf, warnings);
  if (selectors.size() == 1 && (isFirst || selectors.front().empty())) {
    request.spec.nodeSelector = std::move(selectors.front());
  } else {
    request.spec.nodeSelectors = std::move(selectors);
    request.spec.sameSelector = constraint.isSameForAll;
  }
  std::vector<Constraint::Counted> counted = constraint.ofSome;
  std::int64_t sum = 0;
  for (const Constraint::Counted& some : counted) sum += some.nodes;
  // Outside brackets one node may serve several counts, and here some must.
  for (; !constraint.countsApart && sum > request.maxNodes.value_or(INT_MAX) && counted.size() > 1;
       counted.pop_back())
    counted.front() = {bothOf(counted.front().features, counted.back().features),
                       std::max(counted.front().nodes, counted.back().nodes)};
  for (const auto& [features, nodes] : counted)
    request.countedNodes.push_back(
        {selectorsFor(bothOf(constraint.ofAll, features), ofPartition, labelOf, warnings), nodes});
}

std::vector<const api::NodeStatus*> nodesFor(const api::JobSpec& spec, Cluster& cluster) {
  std::vector<const api::NodeStatus*> found;
  const Words pools = cluster.poolsOf(spec);
  for (const api::Node& node : cluster.nodes()) {
    const bool isWanted = contains(pools, node.spec.pool) &&
                          (spec.nodeNames.empty() || contains(spec.nodeNames, node.metadata.name));
    if (isWanted && mayUse(spec, node) && node.status.capacity.memory > 0) found.push_back(&node.status);
  }
  return found;
}

// The most that any matching node needs, so that the job has its cores on whichever it gets.
int threadsPerCpu(const Request& request, Cluster& cluster) {
  int threads = 1;
  for (const api::NodeStatus* node : nodesFor(request.spec, cluster))
    threads = std::max(threads, node->threadsPerCore.value_or(1));
  return (threads + request.threadsPerCore - 1) / request.threadsPerCore;
}

void surveyNodes(Request& request, Cluster& cluster) {
  const std::vector<const api::NodeStatus*> nodes = nodesFor(request.spec, cluster);
  request.matchingNodes = static_cast<int>(nodes.size());
  if (nodes.empty()) return;
  const auto sizeOf = [&](const api::NodeStatus* node) {
    return std::pair(request.gpusAsked.empty() && !request.tasksPerGpu ? 0 : node->capacity.gpus,
                     node->capacity.cpus);
  };
  const auto socketsOf = [](const api::NodeStatus* node) {
    return std::max(node->build.value_or(api::Build{}).sockets, 1);
  };
  request.largestNode = std::ranges::max(nodes, {}, sizeOf)->capacity;
  request.socketsPerNode = socketsOf(std::ranges::min(nodes, {}, socketsOf));
}

// A plain job is submitted without a look at the nodes.
bool dependsOnNodes(const Request& request) {
  return !request.gpusAsked.empty() || request.tasksPerGpu || request.tasksPerSocket ||
         request.leastCpus > 0 || request.takesMostNodes || !request.countedNodes.empty();
}

// The smallest memory among the matching nodes, so that the job fits on any of them.
Bytes memoryOfWholeNode(const api::JobSpec& spec, Cluster& cluster) {
  std::vector<std::int64_t> sizes;
  for (const api::NodeStatus* node : nodesFor(spec, cluster)) sizes.push_back(node->capacity.memory);
  if (sizes.empty()) throw InputError("--mem=0 asks for all of a node's memory, but no node matches the job");
  return {std::ranges::min(sizes)};
}

// An exclusive job has all of a node's CPUs, so --mem-per-cpu counts for each of them. The whole node covers
// that, unless the job's own tasks need more than some node has.
bool anyWholeNodeWillDo(const Request& request, Cluster& cluster) {
  const std::int64_t cpus = std::int64_t{request.cpusPerTask.value_or(1)} *
                            request.tasksPerNode.value_or(request.tasks.value_or(1));
  return std::ranges::all_of(nodesFor(request.spec, cluster), [&](const api::NodeStatus* node) {
    return std::min(cpus, node->capacity.cpus) <= node->capacity.memory / request.memory->count;
  });
}

void requireOwnAccount(const std::string& name, Cluster& cluster) {
  const api::User& caller = cluster.caller();
  if (contains(caller.accounts, name)) return;
  const char* yours = caller.accounts.size() == 1 ? "yours is " : "yours are ";
  throw InputError(
      fmt::format("invalid account specified: {}; {}", name,
                  caller.accounts.empty() ? caller.advice : yours + join(caller.accounts, ", ")));
}

void requireDependencies(const api::JobSpec& spec, Cluster& cluster) {
  for (const api::Dependency& dependency : spec.dependsOn) {
    const std::string& space = cluster.space();
    std::vector<api::Job> found =
        cluster.jobs({.space = space, .name = dependency.job, .id = dependency.jobId}).jobs;
    if (found.empty() && dependency.jobId)
      found = cluster.endedJobs({.space = space, .id = dependency.jobId}, 1);
    const std::string name = dependency.jobId ? std::to_string(number(*dependency.jobId)) : dependency.job;
    if (found.empty())
      throw InputError(fmt::format("--dependency: there is no job {} {}", name, cluster.whose()));
    const auto& array = found.front().spec.array;
    if (dependency.index &&
        (!array || !std::ranges::binary_search(api::parseIndices(array->indices), *dependency.index)))
      throw InputError(fmt::format("--dependency: job {} has no task {}", name, *dependency.index));
  }
}

void requireCountedThings(const api::JobSpec& spec, Cluster& cluster) {
  for (const auto& entry : spec.resources.extra.all()) {
    if (std::ranges::none_of(cluster.nodes(), [&](const api::Node& node) {
          return node.status.capacity.extra.of(entry.first) > 0;
        }))
      throw InputError(fmt::format("--gres: no node has {}; sinfo -o %G shows what there is", entry.first));
  }
  const auto isLargeEnough = [&](const api::Node& node) {
    return node.status.build.value_or(api::Build{}).covers(*spec.nodeMinimums);
  };
  if (spec.nodeMinimums && std::ranges::none_of(cluster.nodes(), isLargeEnough))
    throw InputError(
        "no node has that many sockets and cores, or so large a /tmp; sinfo -o '%N %z %d' shows what there "
        "is");
  if (spec.licenses.empty()) return;
  Words known;
  for (const api::License& license : cluster.gateway().objects("licenses").licenses)
    known.push_back(license.metadata.name);
  for (const auto& [name, count] : spec.licenses.all()) {
    if (!contains(known, name))
      throw InputError(fmt::format("--licenses: there is no {}; the licences are: {}", name,
                                   valueOr(join(known, ", "), "none")));
  }
}

bool wantsWholeMemory(const Request& request) { return request.memory == Bytes{}; }

void resolveComponent(Request& request, Request& whole, Cluster& cluster) {
  api::JobSpec& spec = request.spec;
  spec.nodeMinimums = whole.spec.nodeMinimums;
  resolvePartitions(request, whole.spec, cluster);
  selectNodes(
      request, &request == &whole, [&](const std::string& feature) { return labelFor(feature, cluster); },
      whole.warnings);
  if (dependsOnNodes(request) || !whole.components.empty()) surveyNodes(request, cluster);
  if (request.wantsCorePerTask && request.threadsPerCore == 0 && request.cpusPerTask.value_or(1) == 1)
    request.threadsPerCore = 1;
  if (request.threadsPerCore > 0) request.threadsPerCpu = threadsPerCpu(request, cluster);
  if (spec.exclusive && request.memory && request.memoryPer == Per::Cpu)
    request.takesAllMemory = anyWholeNodeWillDo(request, cluster);
  if (wantsWholeMemory(request) && !spec.exclusive) request.memory = memoryOfWholeNode(spec, cluster);
  if (wantsWholeMemory(request)) request.memory.reset();
  requireCountedThings(spec, cluster);
}

void resolveComponentOffline(Request& request, Request& whole) {
  const auto warn = [&](const std::string& guess) {
    if (const std::string warning = "without the cluster, " + guess; !contains(whole.warnings, warning))
      whole.warnings.push_back(warning);
  };
  for (const std::string& partition : request.partitions) {
    if (contains({"scavenger", "stateful", "normal", "high"}, partition)) {
      chooseTier(whole.spec, partition);
      warn(fmt::format("the partition {} is taken for the standard tier; a pool of that name would win",
                       partition));
    } else {
      request.spec.pools.push_back(partition);
    }
  }
  const auto guessLabel = [&](const std::string& feature) {
    warn(fmt::format("the feature {0} is taken for the label {0}=true", feature));
    return Label(feature, "true");
  };
  selectNodes(request, &request == &whole, guessLabel, whole.warnings);
  if (request.clusters) warn("--clusters is taken to name it");
  if (request.threadsPerCore > 0 || request.wantsCorePerTask) warn("each core is taken to have one thread");
  if (request.tasksPerSocket) warn("each node is taken to have one socket");
  if (wantsWholeMemory(request)) {
    if (!request.spec.exclusive) warn("the memory of a whole node (--mem=0) is unknown, and is left out");
    request.memory.reset();
  }
}

}  // namespace

void resolve(Request& request, Cluster& cluster) {
  api::JobSpec& spec = request.spec;
  if (request.clusters) cluster.requireAmong(*request.clusters);
  spec.account = manifest::objectNameOf(spec.account);
  if (!spec.account.empty()) requireOwnAccount(spec.account, cluster);
  for (const std::string& node : spec.nodeNames) {
    if (cluster.nodeNamed(node) == nullptr) throw InputError("--nodelist: there is no node " + node);
  }
  resolveComponent(request, request, cluster);
  for (Request& component : request.components) resolveComponent(component, request, cluster);
  if (spec.mail && cluster.isKnownToSendNoMail())
    request.warnings.emplace_back("this site sends no mail; its operator has no --mail");
  if (spec.timeLimit == kUnlimited) spec.timeLimit = longestTimeLimit(cluster, spec);
  requireDependencies(spec, cluster);
}

void resolveOffline(Request& request) {
  resolveComponentOffline(request, request);
  for (Request& component : request.components) resolveComponentOffline(component, request);
}

}  // namespace giveway::cli
