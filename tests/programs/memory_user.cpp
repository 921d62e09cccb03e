// A job for tests and benchmarks. It fills memory with numbers that it can check, and prints "tick 1", "tick
// 2" and so on. Its arguments are commands, and it takes more from the file JOB_NAME.do, which it then
// removes.
//
//   heap N, shm N, locked N   fill N more MiB of that kind, and print "holds TOTAL"
//   check                     print "intact TOTAL", or exit with 1
//   exit                      check, and exit
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr std::size_t kMebibyte = 1 << 20;

std::uint64_t numberAt(std::size_t block, std::size_t position) {
  return (position + block) * 0x9e3779b97f4a7c15;
}

[[noreturn]] void fail(const std::string& why) {
  std::cout << why << '\n' << std::flush;
  std::exit(1);
}

class Memory {
 public:
  void fill(const std::string& kind, std::size_t mebibytes) {
    const std::size_t bytes = mebibytes * kMebibyte;
    const std::string name = "/dev/shm/block-" + std::to_string(blocks_.size());
    const int file = kind == "shm" ? ::open(name.c_str(), O_RDWR | O_CREAT, 0600) : -1;
    if (kind == "shm" && ::ftruncate(file, static_cast<off_t>(bytes)) < 0) fail("cannot make " + name);
    void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                         file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
    if (start == MAP_FAILED || (kind == "locked" && ::mlock(start, bytes) < 0))
      fail("cannot have that memory");
    const std::span block(static_cast<std::uint64_t*>(start), bytes / sizeof(std::uint64_t));
    for (std::size_t position = 0; position < block.size(); ++position)
      block[position] = numberAt(blocks_.size(), position);
    blocks_.push_back(block);
    std::cout << "holds " << (mebibytes_ += mebibytes) << '\n' << std::flush;
  }

  void check() const {
    for (std::size_t block = 0; block < blocks_.size(); ++block) {
      for (std::size_t position = 0; position < blocks_[block].size(); ++position) {
        if (blocks_[block][position] != numberAt(block, position)) fail("its memory is damaged");
      }
    }
    std::cout << "intact " << mebibytes_ << '\n' << std::flush;
  }

  void obey(std::istream& commands) {
    for (std::string word; commands >> word;) {
      if (std::size_t amount = 0; word != "check" && word != "exit" && commands >> amount) {
        fill(word, amount);
        continue;
      }
      check();
      if (word == "exit") std::exit(0);
    }
  }

 private:
  std::vector<std::span<std::uint64_t>> blocks_;
  std::size_t mebibytes_ = 0;
};

// Until a moment on the clock, as Python sleeps. That would take as long as the old machine had been up, if a
// restore set the clock back.
void pauseBriefly() {
  constexpr long kSecond = 1'000'000'000;
  timespec until{};
  ::clock_gettime(CLOCK_MONOTONIC, &until);
  until = {until.tv_sec + (until.tv_nsec + kSecond / 10) / kSecond, (until.tv_nsec + kSecond / 10) % kSecond};
  ::clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
}

}  // namespace

int main(int count, char** arguments) {
  std::stringstream given;
  for (const char* word : std::span(arguments + 1, arguments + count)) given << word << ' ';
  Memory memory;
  memory.obey(given);

  const char* job = std::getenv("GIVEWAY_JOB_NAME");
  const std::string inbox = std::string(job != nullptr ? job : "job") + ".do";
  for (std::uint64_t tick = 1;; ++tick) {
    if (std::ifstream commands(inbox); commands) {
      ::unlink(inbox.c_str());
      memory.obey(commands);
    }
    std::cout << "tick " << tick << '\n' << std::flush;
    pauseBriefly();
  }
}
