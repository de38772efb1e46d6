// Seeded random input for the C++ that takes sizes and lengths from outside: the resize and the scheduler.
// Usage: fuzz SEED ROUNDS. Build it with the address and undefined-behaviour sanitizers.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "image/image.h"
#include "scheduler/scheduler.h"

namespace {

using gelato::image::Mode;
using gelato::image::Size;

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}
  int between(int least, int most) { return std::uniform_int_distribution(least, most)(engine_); }
  bool one_in(int count) { return between(1, count) == 1; }

 private:
  std::mt19937_64 engine_;
};

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

// Returns whether the input was accepted.
bool fuzz_image(Random& random) {
  const auto side = [&] { return random.one_in(10) ? random.between(0, 500) : random.between(0, 40); };
  const auto mode = static_cast<Mode>(random.between(0, static_cast<int>(Mode::kGrey16)));
  const Size from{.width = side(), .height = side()};
  const Size to{.width = random.one_in(5) ? from.width : side(), .height = random.one_in(5) ? from.height : side()};
  const Size enlarged = random.one_in(2) ? from : Size{.width = side(), .height = side()};
  const bool is_short = random.one_in(20);
  std::vector<uint8_t> pixels(from.area() * gelato::image::bytes_per_pixel(mode) / (is_short ? 2 : 1));
  const bool is_harsh = random.one_in(2);  // black beside white overshoots most
  for (uint8_t& value : pixels) value = is_harsh ? 255 * random.between(0, 1) : random.between(0, 255);
  std::vector<uint8_t> rgb(to.area() * 3);
  try {
    gelato::image::fit(pixels, mode, from, enlarged, to, rgb);
    return true;
  } catch (const std::invalid_argument&) {
    require(is_short || from.area() == 0 || enlarged.area() == 0 || to.area() == 0, "a sound image was refused");
    return false;
  }
}

void check_plan(const gelato::StepPlan& plan, const gelato::SchedulerOptions& options) {
  require(!plan.tokens.empty(), "the scheduler is stuck");
  require(std::ssize(plan.tokens) <= options.batch_tokens, "a step is over its budget");
  require(std::set(plan.slots.begin(), plan.slots.end()).size() == plan.tokens.size(), "two rows share a slot");
  const auto [least, most] = std::ranges::minmax(plan.slots);
  require(least >= 0 && most < options.cache_tokens, "a slot is outside the cache");
}

// Every question and every answer has a token of its own, so that the cache shows whose keys a slot holds.
constexpr int kMostAnswers = 12;
constexpr int64_t kImageToken = 9;
int64_t head_token(int64_t request) { return 1000000 + request; }
int64_t question_token(int64_t id) { return -1 - id; }
int64_t answer_token(int64_t seed) { return 10 + seed; }

gelato::Question random_question(Random& random, int64_t id) {
  gelato::Question question{.id = id,
                            .tokens = gelato::Tokens(random.between(0, 25), question_token(id)),
                            .new_tokens = random.between(1, 8),
                            .seeds = std::vector<int64_t>(random.one_in(2) ? 1 : random.between(0, kMostAnswers))};
  std::iota(question.seeds.begin(), question.seeds.end(), id * kMostAnswers);
  return question;
}

// A prefix's head begins like others, and then has a token of its own, so that the cache shows whose it is.
gelato::Request random_request(Random& random, int64_t id, const std::vector<gelato::Request>& earlier) {
  if (!earlier.empty() && random.one_in(2)) {
    gelato::Request again = earlier[random.between(0, static_cast<int>(earlier.size()) - 1)];
    again.questions.clear();
    again.cached = true;
    return again;
  }
  gelato::Tokens head(random.between(0, 12), head_token(-random.between(1, 2)));
  head.insert(head.end(), random.between(0, 8), head_token(id));
  return {.id = id,
          .head = head,
          .rows = random.between(1, 9),
          .columns = random.between(1, 9),
          .key = random.one_in(3) ? 0 : id};
}

// `requests` has that of each question.
void check_prefixes(const gelato::StepPlan& plan, const gelato::Tokens& cache,
                    const std::map<int64_t, gelato::Request>& requests) {
  std::vector<gelato::KeyRange> of_output;
  for (const gelato::KeyRange& range : plan.output_attention.shared)
    of_output.insert(of_output.end(), range.queries, range);
  for (const gelato::Draw& draw : plan.draws) {
    const gelato::Request& request = requests.at(draw.seed / kMostAnswers);
    gelato::Tokens expected = request.head;
    expected.resize(request.prefix_length(), kImageToken);
    const gelato::KeyRange& range = of_output.at(draw.output);
    require(std::ranges::equal(std::span(cache).subspan(range.first_key, range.keys), expected),
            "an answer attends to another prefix");
  }
}

// Gives a token for each draw.
gelato::Tokens run_plan(const gelato::StepPlan& plan, gelato::Tokens& cache, Random& random) {
  const gelato::Tokens before = cache;  // the copies have no order
  for (size_t i = 0; i < plan.copy_to.size(); ++i) cache[plan.copy_to[i]] = before[plan.copy_from[i]];
  for (size_t i = 0; i < plan.slots.size(); ++i) cache[plan.slots[i]] = plan.tokens[i];
  gelato::Tokens tokens;
  for (const gelato::Draw& draw : plan.draws) {
    const gelato::KeyRange& own = plan.output_attention.own[draw.output];
    for (int64_t i = 0; i < own.keys; ++i) {
      const bool is_asked = i < own.keys - draw.position;
      const int64_t expected = is_asked ? question_token(draw.seed / kMostAnswers) : answer_token(draw.seed);
      require(cache[own.first_key + i] == expected, "an answer attends to keys that are not its own");
    }
    tokens.push_back(random.one_in(6) ? 0 : answer_token(draw.seed));
  }
  return tokens;
}

struct Asked {
  std::multiset<int64_t> open;                  // a question's id, for each of its answers
  std::map<int64_t, gelato::Request> requests;  // by question
  std::vector<gelato::Request> keyed;
  int64_t next_id = 0;
};

// With some questions, which the scheduler may refuse.
void add_request(gelato::Scheduler& scheduler, gelato::Request request, Asked& asked, Random& random) {
  for (int count = random.between(0, 5); count > 0; --count) {
    request.questions.push_back(random_question(random, asked.next_id++));
  }
  try {
    scheduler.add(request);
  } catch (const std::invalid_argument&) {
    return;
  }
  if (request.key != 0) asked.keyed.push_back(request);
  for (const gelato::Question& question : request.questions) {
    asked.requests[question.id] = request;
    for (size_t i = 0; i < question.seeds.size(); ++i) asked.open.insert(question.id);
  }
}

// Returns the number of answers.
size_t fuzz_scheduler(Random& random) {
  const gelato::SchedulerOptions options{.cache_tokens = random.between(1, 300),
                                         .state_slots = random.one_in(2) ? 0 : random.between(3, 12),
                                         .kept_prefixes = random.between(0, 4),
                                         .batch_tokens = random.between(1, 100),
                                         .image_token = kImageToken,
                                         .end_tokens = {0}};
  gelato::Scheduler scheduler(options);
  gelato::Tokens cache(options.cache_tokens);
  Asked asked;
  size_t answers = 0;
  for (int requests = random.between(1, 12); requests > 0 || !scheduler.idle();) {
    if (requests > 0 && (scheduler.idle() || random.one_in(2))) {
      add_request(scheduler, random_request(random, requests--, asked.keyed), asked, random);
      continue;
    }
    if (random.one_in(20)) {
      const std::vector<int64_t> aborted{random.between(0, static_cast<int>(asked.next_id))};
      scheduler.abort(aborted);
      asked.open.erase(aborted.front());
      continue;
    }
    const gelato::StepPlan plan = scheduler.schedule();
    if (!scheduler.idle()) check_plan(plan, options);
    const gelato::Tokens tokens = run_plan(plan, cache, random);
    check_prefixes(plan, cache, asked.requests);
    const gelato::Collected collected = scheduler.collect(tokens, std::vector<float>(tokens.size()), 1);
    for (const int64_t id : collected.missed)
      require(asked.requests[id].cached && asked.open.erase(id) > 0, "a false miss");
    for (const gelato::Answer& answer : collected.complete) {
      require(!asked.open.extract(answer.id).empty(), "a question has too many answers");
      ++answers;
    }
  }
  require(asked.open.empty(), "an answer was lost");
  require(std::ssize(scheduler.prefix_keys()) <= options.kept_prefixes, "too many prefixes are kept");
  return answers;
}

}  // namespace

int main(int count, char** arguments) try {
  require(count == 3, "usage: fuzz SEED ROUNDS");
  Random random(std::stoull(arguments[1]));
  size_t images = 0;
  size_t answers = 0;
  for (int round = std::stoi(arguments[2]); round > 0; --round) {
    images += fuzz_image(random) ? 1 : 0;
    answers += fuzz_scheduler(random);
  }
  std::cout << images << " images, " << answers << " answers\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
