#pragma once

#include "tools/cli/arguments.h"

namespace tuneyard::cli {

Exit check(const Arguments& arguments);
Exit tune(const Arguments& arguments);
Exit query(const Arguments& arguments);
Exit run(const Arguments& arguments);
Exit emit(const Arguments& arguments);
Exit coordinator(const Arguments& arguments);
Exit worker(const Arguments& arguments);
Exit keygen(const Arguments& arguments);
Exit jobs(const Arguments& arguments);
Exit wait(const Arguments& arguments);
Exit cancel(const Arguments& arguments);
Exit workers(const Arguments& arguments);
Exit sweep(const Arguments& arguments);
Exit replay(const Arguments& arguments);
Exit explore(const Arguments& arguments);
Exit probe(const Arguments& arguments);
Exit cache_list(const Arguments& arguments);
Exit cache_show(const Arguments& arguments);
Exit cache_pin(const Arguments& arguments);
Exit cache_export(const Arguments& arguments);
Exit cache_import(const Arguments& arguments);
Exit cache_backup(const Arguments& arguments);
Exit cache_prune(const Arguments& arguments);
Exit cache_verify(const Arguments& arguments);
Exit sandbox(const Arguments& arguments);
Exit compile_for_gpu(const Arguments& arguments);
Exit completion(const Arguments& arguments);
Exit doctor(const Arguments& arguments);

/// Those that `completion` has a script for.
std::vector<std::string> shell_names();

}  // namespace tuneyard::cli
