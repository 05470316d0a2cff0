// Runs a model that Python has saved, on one float32 input with a ramp from -1 to 1. It prints the
// sum of the first output, and where the plan came from.
#include <tuneyard/torch.h>

#include <iostream>
#include <regex>

/// A program that has a JSON library would use that.
std::string origin_in(const std::string& report) {
  std::smatch found;
  std::regex_search(report, found, std::regex(R"re("origin":\s*"(\w+)")re"));
  return found.str(1);
}

int main(int count, char** words) try {
  if (count < 2) throw std::invalid_argument("usage: run-model FOLDER EXTENT...");
  std::vector<int64_t> shape(count - 2);
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = std::stoll(words[axis + 2]);
  const at::Tensor input = at::linspace(-1, 1, c10::multiply_integers(shape)).reshape(shape);

  const tuneyard::aten::Model model = tuneyard::aten::load(words[1]);
  const at::Tensor output = model.run({input}).at(0);

  std::cout.precision(9);
  std::cout << output.sum(at::kDouble).item<double>() << " "
            << origin_in(model.model_for({input}).report()) << "\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
