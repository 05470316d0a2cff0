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
Exit sandbox(const Arguments& arguments);
Exit compile_for_gpu(const Arguments& arguments);
Exit doctor(const Arguments& arguments);

}  // namespace tuneyard::cli
