#include "tests/unit/cluster.hpp"

#include <fmt/format.h>

namespace giveway::test {

Cluster::Cluster(const scheduler::Settings& settings) : simulation(settings) {
  for (const auto& [name, spec] : tiers_) simulation.apply(api::Tier{{.name = name}, spec});
  account("default");
}

void Cluster::nodes(int count, int cpus, int memory, int gpus) {
  for (int added = 0; added < count; ++added) addNode({.capacity = {cpus, gibi(memory).count, gpus}});
}

void Cluster::addNode(const api::NodeStatus& status, Bytes writeRate) {
  const std::string name = fmt::format("n{}", nodes_.size() + 1);
  nodes_[name] = {.metadata = {.name = name, .labels = {{"name", name}}}, .status = status};
  simulation.apply(nodes_[name], writeRate);
}

void Cluster::node(const std::string& name, const api::NodeSpec& spec) {
  nodes_.at(name).spec = spec;
  simulation.apply(nodes_.at(name));
}

void Cluster::label(const std::string& node, const std::string& key, const std::string& value) {
  nodes_.at(node).metadata.labels[key] = value;
  simulation.apply(nodes_.at(node));
}

void Cluster::tier(const std::string& name, const std::function<void(api::TierSpec&)>& change) {
  change(tiers_[name]);
  simulation.apply(api::Tier{{.name = name}, tiers_[name]});
}

void Cluster::account(const std::string& name, api::AccountSpec spec) {
  spec.members.push_back({.space = name});
  simulation.apply(api::Account{{.name = name}, std::move(spec)});
}

void Cluster::reservation(const std::string& name, const api::ReservationSpec& spec) {
  simulation.apply(api::Reservation{{.name = name}, spec});
}

void Cluster::submit(const JobBuilder& job) {
  qualified_[job.object.metadata.name] = job.object.metadata.qualifiedName();
  simulation.apply(job.object, job.behaviour);
}

void Cluster::submitMany(int count, JobBuilder job) {
  const std::string stem = job.object.metadata.name;
  for (int number = 1; number <= count; ++number) {
    job.object.metadata.name = stem + std::to_string(number);
    submit(job);
  }
}

std::string Cluster::story(const std::string& name) {
  simulation.settle();
  const simulator::History& history = simulation.history();
  std::vector<std::string> events;
  for (const simulator::Event& event : history.events) {
    if (history.jobs[event.job].name != name) continue;
    events.push_back(fmt::format("{}{} {}", simulator::kEventNames.at(static_cast<std::size_t>(event.kind)),
                                 event.ordinal ? fmt::format("[{}]", *event.ordinal) : "",
                                 seconds(event.time.time_since_epoch())));
  }
  return fmt::format("{}", fmt::join(events, ", "));
}

double Cluster::start(const std::string& name) {
  simulation.settle();
  const simulator::History& history = simulation.history();
  for (const simulator::Event& event : history.events) {
    if (event.kind == simulator::EventKind::Started && history.jobs[event.job].name == name)
      return seconds(event.time.time_since_epoch());
  }
  return -1;
}

api::JobStatus Cluster::status(const std::string& name) {
  simulation.settle();
  core().refreshForecasts();
  return core().status(idOf(name));
}

std::string Cluster::why(const std::string& name) {
  const api::JobStatus known = status(name);
  return known.reason + ": " + known.message;
}

double Cluster::forecast(const std::string& name) {
  const auto time = status(name).forecast.value_or(api::Forecast{}).startTime;
  return time ? seconds(time->time_since_epoch()) : -1;
}

std::string Cluster::parts(const std::string& name) {
  std::vector<std::string> shares;
  for (const api::TaskRecord& task : status(name).tasks) {
    for (const api::Part& part : task.parts)
      shares.push_back(fmt::format("{}:{}", part.node, part.resources.cpus));
  }
  return fmt::format("{}", fmt::join(shares, " "));
}

std::vector<std::string> Cluster::victims() {
  simulation.settle();
  std::vector<std::string> names;
  for (const simulator::Event& event : simulation.history().events) {
    if (event.by) names.push_back(simulation.history().jobs[event.job].name);
  }
  return names;
}

}  // namespace giveway::test
