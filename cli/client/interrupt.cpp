#include "cli/client/interrupt.hpp"

#include <semaphore.h>

#include <atomic>

namespace giveway::cli {
namespace {

// A handler may post a semaphore, but not request a stop, which takes locks.
sem_t wakeRelay;
std::atomic<int> caught = 0;

void note(int signal) {
  caught = signal;
  sem_post(&wakeRelay);
}

}  // namespace

Interrupt::Interrupt() {
  sem_init(&wakeRelay, 0, 0);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    sigaction(signal, nullptr, &replaced_[signal]);
    if (signal == SIGHUP && replaced_[signal].sa_handler == SIG_IGN) continue;  // nohup
    struct sigaction action{};
    action.sa_handler = note;
    action.sa_flags = static_cast<int>(signal == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART);
    sigaction(signal, &action, nullptr);
  }
  relay_ = std::thread([this] {
    while (sem_wait(&wakeRelay) != 0) {
    }
    stop_.request_stop();
  });
}

Interrupt::~Interrupt() {
  for (const auto& [signal, action] : replaced_) sigaction(signal, &action, nullptr);
  sem_post(&wakeRelay);
  relay_.join();
}

bool Interrupt::happened() { return caught != 0; }

int Interrupt::exitCode() { return 128 + caught; }

}  // namespace giveway::cli
