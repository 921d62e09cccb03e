// What a caller may see, from the operator's memory.
#pragma once

#include "operator/controller/jobs.hpp"
#include "operator/people/directory.hpp"

namespace giveway::controller {

class Views {
 public:
  Views(const Context& context, const Jobs& jobs, const Accounts& accounts, const Fleet& fleet,
        const Directory& directory)
      : context_(context), jobs_(jobs), accounts_(accounts), fleet_(fleet), directory_(directory) {}

  api::View of(const Caller& caller, const api::ListUsers& call) const;
  api::View of(const Caller& caller, const api::ListObjects& call) const;
  api::View of(const Caller& caller, const api::ListJobs& call) const;
  api::View of(const Caller& caller, const api::ListLoads& call) const;
  api::View of(const Caller& caller, const api::ListShares& call) const;
  api::View of(const Caller& caller, const api::ListPrecedences& call) const;

  api::Job shownTo(const Caller& caller, const Jobs::Listed& listed, const api::ListJobs& call) const;
  // The job need not have an object.
  api::Job censored(const Caller& caller, const api::Job& job) const;
  bool showsNames(const Caller& caller, const std::string& space, const std::string& account) const;
  bool mayChooseBy(const Caller& caller, const std::string& space) const;
  const api::Job* find(const Caller& caller, const std::string& space, const std::string& name) const;
  std::string stampOf(const api::Job* job) const;  // it changes whenever the job does

 private:
  void censor(const Caller& caller, api::Job& outline) const;
  bool showsNames(const Caller& caller, const api::Job& job) const {
    return showsNames(caller, job.metadata.space, job.account());
  }

  const Context& context_;
  const Jobs& jobs_;
  const Accounts& accounts_;
  const Fleet& fleet_;
  const Directory& directory_;
};

}  // namespace giveway::controller
