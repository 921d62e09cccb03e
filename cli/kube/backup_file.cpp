#include "cli/kube/backup_file.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <filesystem>

#include "api/units.hpp"

namespace giveway::cli {
namespace {

constexpr const char* kFormatKey = "givewayBackup";
constexpr int kBackupFormat = 1;
constexpr std::size_t kLongestBackupLine = 16 << 20;

[[noreturn]] void failOn(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

}  // namespace

BackupWriter::BackupWriter(std::string path, nlohmann::json head)
    : path_(std::move(path)), draft_(path_ + ".XXXXXX"), descriptor_(::mkostemp(draft_.data(), O_CLOEXEC)) {
  if (descriptor_ < 0) failOn("cannot write " + path_);
  file_ = ::gzdopen(descriptor_, "wb1");
  head[kFormatKey] = kBackupFormat;
  add(head);
}

BackupWriter::~BackupWriter() {
  ::gzclose(file_);
  ::unlink(draft_.c_str());
}

void BackupWriter::add(const nlohmann::json& line) {
  if (::gzputs(file_, (line.dump() + "\n").c_str()) < 0) failOn("cannot write " + path_);
  ++lines_;
}

void BackupWriter::finish() {
  add({{"lines", lines_}});
  if (::gzflush(file_, Z_FINISH) != Z_OK || ::fsync(descriptor_) < 0 ||
      ::rename(draft_.c_str(), path_.c_str()) < 0)
    failOn("cannot write " + path_);
}

nlohmann::json readBackup(const std::string& path, const std::function<void(nlohmann::json& line)>& onLine) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(::gzopen(path.c_str(), "rbe"), &::gzclose);
  if (!file) failOn("cannot read " + path);
  nlohmann::json head;
  std::string text(kLongestBackupLine, '\0');
  for (std::int64_t lines = 0; ::gzgets(file.get(), text.data(), static_cast<int>(text.size())) != nullptr;
       ++lines) {
    nlohmann::json line = nlohmann::json::parse(text.c_str(), nullptr, false);
    if (!line.is_object() || (lines == 0 && !line.contains(kFormatKey))) break;
    if (lines == 0 && line[kFormatKey] != kBackupFormat)
      throw InputError(path + " was written by a later release");
    if (line.contains("lines")) {
      int error = Z_OK;
      const bool isAtEnd = gzgetc(file.get()) < 0;  // which checks the sum
      ::gzerror(file.get(), &error);
      if (line["lines"] == lines && isAtEnd && error == Z_OK) return head;
      break;
    }
    lines == 0 ? void(head = std::move(line)) : onLine(line);
  }
  throw InputError(path + (head.is_null() ? " is no backup of Giveway" : " is damaged or cut short"));
}

}  // namespace giveway::cli
