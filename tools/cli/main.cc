#include "tools/cli/command_line.h"

int main(int count, char** words) { return tuneyard::cli::run_command_line(count, words); }
