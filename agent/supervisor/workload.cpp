#include "agent/supervisor/workload.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "agent/folders.hpp"
#include "agent/supervisor/container.hpp"
#include "agent/system/unix_socket.hpp"

namespace giveway::agent {

Workload::Workload(const Launch& launch, Children& children, Enclosure& enclosure)
    : launch_(launch), children_(children), enclosure_(enclosure), user_(lookUp(launch.spec.owner)) {
  user_.mayUseSetuid = launch.site.allowSetuid;
  makeFolder(spoolFolder(), 0711);
}

Workload::~Workload() {
  std::error_code ignored;
  std::filesystem::remove_all(spoolFolder(), ignored);
}

Path Workload::spoolFolder() const { return SpoolFolder{launch_.site.spoolFolder}.job(launch_.key); }

void Workload::giveToUser(const Path& path, mode_t mode) const {
  checked(::chmod(path.c_str(), mode), "cannot set the mode of " + path.string());
  checked(::lchown(path.c_str(), user_.owner.uid, static_cast<gid_t>(-1)),
          "cannot give away " + path.string());
}

// Or else a task could not open /dev/stdout.
void Workload::giveToUser(const Pipe& pipe) const {
  checked(::fchown(pipe.reading.get(), user_.owner.uid, static_cast<gid_t>(-1)), "cannot give away a pipe");
}

bool Workload::contains(pid_t process) const { return std::ranges::count(enclosure_.members(), process) > 0; }

void Workload::prepare(const OnExit& done) {
  if (launch_.spec.spec.image.empty()) return done({});
  if (launch_.site.apptainer.empty())
    throw std::runtime_error("the job has an image, and apptainer is not on the agent's PATH");
  const Path cache = imageFolderOf(launch_.site, user_);
  makeFolder(cache, 0700);
  giveToUser(cache, 0700);
  auto [ours, theirs] = socketPair(SOCK_SEQPACKET | SOCK_NONBLOCK);
  const auto body = [this] {
    CachedImage image = prepareImage(launch_, user_);
    sendParcel(STDOUT_FILENO, {image.sandbox, std::move(image.inUse)});
  };
  const auto onExit = [this, done, socket = std::make_shared<Descriptor>(std::move(ours))](Exit exit) {
    if (std::optional<Parcel> parcel = receiveParcel(socket->get())) {
      image_ = {parcel->text, std::move(parcel->descriptor)};
    } else if (exit.failure.empty()) {
      exit.failure = "the process that prepares the image " + exit.describe();
    }
    done(exit);
  };
  children_.start(user_, {&enclosure_, {0, theirs.get(), 2}, body, onExit});
}

pid_t Workload::startMain(OnExit onExit) {
  const api::JobSpec& spec = launch_.spec.spec;
  Program program{spec.command, jobEnvironment(launch_, user_), workingFolder(launch_.spec, user_)};
  if (!spec.script.empty()) {
    const Path script = spoolFolder() / "script";
    replaceFile(script, (spec.script.starts_with("#!") ? "" : "#!/bin/sh\n") + spec.script);
    giveToUser(script, 0500);
    program.command = {script};
  }
  program.command.insert(program.command.end(), spec.args.begin(), spec.args.end());
  const auto body = [&] {
    enterFolder(program.folder);
    const bool mayTruncate = spec.openMode == api::OpenMode::Truncate && launch_.key.attempt == 1;
    ::dup2(openOutput(Stream::Output, mayTruncate).get(), STDOUT_FILENO);
    ::dup2(spec.error.empty() ? STDOUT_FILENO : openOutput(Stream::Errors, mayTruncate).get(), STDERR_FILENO);
    try {
      run(program);
    } catch (const std::system_error& error) {
      if (spec.script.empty() || ::access(program.command[0].c_str(), X_OK) != 0) throw;
      throw std::system_error(error.code(),
                              "cannot run the script's " + spec.script.substr(0, spec.script.find('\n')));
    }
  };
  return children_.start(user_, {.enclosure = &enclosure_, .body = body, .onExit = std::move(onExit)});
}

pid_t Workload::startTask(const Program& program, const steps::Limits& limits,
                          const std::array<int, 3>& streams, OnExit onExit) {
  if (closed_) throw std::runtime_error("the job has ended");
  const auto body = [&] {
    steps::adopt(limits);
    run(program);
  };
  return children_.start(user_, {&enclosure_, streams, body, std::move(onExit)});
}

void Workload::abandon(pid_t task) {
  ::killpg(task, SIGKILL);
  children_.disown(task);
}

// The writer is outside the enclosure, which is dead by now, so it bounds its own life.
void Workload::appendNote(const std::string& note, Duration patience, OnExit done) {
  const auto body = [&] { writeAll(openOutput(Stream::Errors, false).get(), "giveway: " + note + "\n"); };
  children_.start(user_, {.body = body, .onExit = std::move(done), .lifetime = patience});
}

void Workload::run(Program program) const {
  if (image_.sandbox.empty()) program.environment.try_emplace("PATH", kDefaultPath);
  const std::string programs = SpoolFolder{launch_.site.spoolFolder}.programs().string() + ":";
  const auto path = program.environment.find("PATH");
  if (path != program.environment.end() && !path->second.starts_with(programs))
    path->second.insert(0, programs);
  execute(image_.sandbox.empty() ? program : inContainer(program, image_.sandbox, launch_, user_));
}

Descriptor Workload::openOutput(Stream stream, bool mayTruncate) const {
  const Path file = outputFile(launch_.spec, user_, stream);
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  if (error) throw std::system_error(error, "cannot make the output folder " + file.parent_path().string());
  // Of the parts that share a file, only the first empties it.
  api::RunSpec first = launch_.spec;
  first.rank = 0;
  const bool truncate = mayTruncate && (launch_.spec.rank == 0 || outputFile(first, user_, stream) != file);
  return openFile(file, O_WRONLY | O_CREAT | O_APPEND | (truncate ? O_TRUNC : 0), 0666);
}

}  // namespace giveway::agent
