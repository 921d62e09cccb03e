// Calls that the history answers, with what the caller may not see taken out. They throw a Refusal.
#pragma once

#include "operator/people/views.hpp"

namespace giveway::controller {

class Archive {
 public:
  Archive(Context& context, const Views& views) : context_(context), views_(views) {}

  void answer(const Caller& caller, const api::ListRecords& call, const Reply& reply);
  void answer(const Caller& caller, const api::ListEnded& call, const Reply& reply);
  void answer(const Caller& caller, const api::SumUse& call, const Reply& reply);
  void answer(const Caller& caller, const api::ExportHistory& call, const Reply& reply);
  void answer(const Caller& caller, const api::ImportHistory& call, const Reply& reply);

 private:
  void ask(const Caller& caller, Database::Lane lane,
           const std::function<api::View(history::Book&)>& question,
           const std::function<void(api::View&)>& censor, const Reply& reply);

  Context& context_;
  const Views& views_;
  std::map<std::pair<Database::Lane, std::string>, int> underWay_;  // by namespace
};

}  // namespace giveway::controller
