// The options of Slurm 22.05's sbatch that do nothing here. The last member of each says why.
#pragma once

#include "cli/sbatch/arguments.hpp"

namespace giveway::cli {

inline constexpr std::string_view kNoMail = "Giveway sends no mail";
inline constexpr std::string_view kNoTopology = "nodes are counted in CPUs, not in sockets, cores or threads";
inline constexpr std::string_view kNoBinding = "tasks are not bound to devices";
inline constexpr std::string_view kNoNetwork = "placement knows nothing of the network";
inline constexpr std::string_view kNoBuffers = "there are no burst buffers";
inline constexpr std::string_view kNoPriority = "order comes from the tier and from fair share; see --qos";
inline constexpr std::string_view kNoIdentity = "a job runs as the user of its namespace";
inline constexpr std::string_view kNoNodeControl = "a job cannot change how its nodes run";

// They cannot change what the job computes, so each gets a warning.
inline const Options kHarmlessOptions{
    {"acctg-freq", 0, "RATES", "usage is counted continuously"},
    {"comment", 0, "TEXT", "comments are not stored"},
    {"gpu-bind", 0, "TYPE", kNoBinding},
    {"gres-flags", 0, "FLAGS", kNoBinding},
    {"hint", 0, "TYPE", kNoTopology},
    {"kill-on-invalid-dep", 0, "yes|no", "a job whose dependency can never hold always fails"},
    {"mail-type", 0, "TYPES", kNoMail},
    {"mail-user", 0, "USER", kNoMail},
    {"mem-bind", 0, "TYPE", kNoBinding},
    {"nice", 0, "[VALUE]", kNoPriority},
    {"ntasks-per-core", 0, "COUNT", kNoTopology},
    {"oversubscribe", 's', "", "CPUs are never shared between jobs"},
    {"profile", 0, "TYPES", "jobs are not profiled"},
    {"switches", 0, "COUNT", kNoNetwork},
    {"threads-per-core", 0, "COUNT", kNoTopology},
    {"verbose", 'v', "", "there is no more to say"},
    {"wait-all-nodes", 0, "0|1", "a job's nodes always start together"},
    {"wckey", 0, "KEY", "usage is counted by account"},
};

// The job would not be the one that was asked for, so each is refused.
inline const Options kLackingOptions{
    {"batch", 0, "FEATURES", "the script runs on the job's first node"},
    {"bb", 0, "SPEC", kNoBuffers},
    {"bbf", 0, "FILE", kNoBuffers},
    {"cluster-constraint", 0, "FEATURES", "the kubeconfig's context chooses the cluster"},
    {"clusters", 'M', "NAMES", "the kubeconfig's context chooses the cluster"},
    {"container", 0, "BUNDLE", "name an image with --image"},
    {"contiguous", 0, "", kNoNetwork},
    {"core-spec", 'S', "COUNT", kNoTopology},
    {"cores-per-socket", 0, "COUNT", kNoTopology},
    {"cpu-freq", 0, "RANGE", kNoNodeControl},
    {"cpus-per-gpu", 0, "COUNT", "give --cpus-per-task"},
    {"deadline", 0, "TIME", "a job waits until it starts or is cancelled"},
    {"delay-boot", 0, "MINUTES", kNoNodeControl},
    {"distribution", 'm', "METHOD", "tasks are always numbered node by node"},
    {"export-file", 0, "FILE", "give --export"},
    {"extra-node-info", 'B', "S:C:T", kNoTopology},
    {"get-user-env", 0, "[MODE]", "begin the script with #!/bin/bash -l"},
    {"gid", 0, "GROUP", kNoIdentity},
    {"gpu-freq", 0, "RANGE", kNoNodeControl},
    {"gpus-per-socket", 0, "COUNT", kNoTopology},
    {"licenses", 'L', "NAMES", "licenses are not counted"},
    {"mcs-label", 0, "LABEL", "there are no security categories"},
    {"mincpus", 0, "COUNT", "give --ntasks-per-node and --cpus-per-task"},
    {"network", 0, "TYPE", kNoNetwork},
    {"no-kill", 'k', "[off]", "a job that loses a node is requeued or fails"},
    {"nodefile", 'F', "FILE", "give --nodelist"},
    {"ntasks-per-gpu", 0, "COUNT", "give --ntasks"},
    {"ntasks-per-socket", 0, "COUNT", kNoTopology},
    {"overcommit", 'O', "", "every task has a CPU of its own"},
    {"power", 0, "FLAGS", kNoNodeControl},
    {"prefer", 0, "FEATURES", "give --constraint"},
    {"priority", 0, "VALUE", kNoPriority},
    {"reboot", 0, "", kNoNodeControl},
    {"sockets-per-node", 0, "COUNT", kNoTopology},
    {"spread-job", 0, "", "give --nodes"},
    {"thread-spec", 0, "COUNT", kNoTopology},
    {"tmp", 0, "SIZE", "disk space is not counted"},
    {"uid", 0, "USER", kNoIdentity},
    {"use-min-nodes", 0, "", "give --nodes a single number"},
};

}  // namespace giveway::cli
