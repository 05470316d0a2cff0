#include "cache/store.h"

#include <gmock/gmock.h>

#include "cache/lookup.h"
#include "kernels/mapper.h"
#include "tests/helpers/kernels.h"

namespace tuneyard::test {
namespace {

using testing::HasSubstr;

const Sizes kSizes{{"M", 8}, {"K", 16}, {"N", 32}};

Key key_of(const Workload& stated, const Device& device = {cpu_class(), "gcc 12"}) {
  return Key::of(analyse(stated), device, Timing::Warm);
}
std::string structure_of(const std::string& body) {
  return analyse(workload("def f(float(9) A, float(9) B) -> (O) { " + body + " }")).structure;
}

TEST(Key, IgnoresNamesAndSpelling) {
  const std::string renamed =
      "# mine\ndef other(float32(P,Q)X,float(Q,R)Y)->(Z){Z(a,b)+=(x)*Y(c,b) where x=X(a,c)}";
  EXPECT_EQ(key_of(workload(renamed, {{"P", 8}, {"Q", 16}, {"R", 32}})).id(),
            key_of(workload(kMatmul, kSizes)).id());
  EXPECT_EQ(structure_of("O(i) +=! A(i+k) where i in 0:2, k in 0:3"),
            structure_of("O(i) +=! A(i+k) where k in 0:3, i in 0:2"));
}

TEST(Key, TellsComputationsApart) {
  std::set<std::string> seen;
  for (const char* body :
       {"O(i) = A(i) - B(i)", "O(i) = B(i) - A(i)", "O(i) = A(i) + B(i)", "O(i) = A(i) + 1",
        "O(i) = A(i) + 1.0", "O(i) = A(i) + 2", "O(i) = exp(A(i))", "O(i) = log(A(i))",
        "O(i) = half(A(i))", "O(i) = A(i)", "O(i) = A(i) where i in 0:3",
        "O(i) = A(i) where exists B(i+1)", "O +=! A(i)", "O max=! A(i)", "O +=! A(i) O +=! B(i)",
        "O +=! A(i) O += B(i)", "O(i,j) = A(i) * B(j)", "O(i,j) = A(j) * B(i)"}) {
    EXPECT_TRUE(seen.insert(structure_of(body)).second) << body;
  }
}

TEST(Key, IsTheSameOnAnIdenticalBox) {
  EXPECT_EQ(key_of(workload(kMatmul, kSizes), {cpu_class(), "gcc 12", {"another rack"}}),
            key_of(workload(kMatmul, kSizes)));
}

// Caches hold this id. If it changes, stored winners need a migration.
TEST(Key, IsTheSameAsInEveryStoreOfThisFormat) {
  EXPECT_EQ(key_of(workload(kMatmul, kSizes)).prefix(),
            "b61ea46a0ae2ff07500941c786796668/013d3f99014524f183c34ad4bca59f85/");
}

class Cache : public testing::Test {
 protected:
  Answer answer_for(const Key& wanted) {
    return look_up(Store::open_for_lookups(folder), wanted, mapper->space()).answer;
  }

  TemporaryFolder temporary;
  CacheFolder folder{temporary.path()};
  Key key = key_of(workload(kMatmul, kSizes));
  std::unique_ptr<Mapper> mapper =
      make_mapper(analyse(workload(kMatmul, kSizes)).kernel, cpu_class());
  WinnerRecord record{key, {{{"s0.unroll", 2}}, 1e-3, true}, 10, 5};
};

TEST_F(Cache, KeepsWinnersAndEveryTrialAcrossAReopening) {
  {
    Store store = Store::open(folder);
    store.add(key.id(), {record.winner.candidate(), {.samples = {1, 2}}});
    store.add(key.id(), {record.winner.candidate(), {Failure::Crash, "signal 11"}, true});
    store.put(record);
    EXPECT_TRUE(answer_for(key).cached) << "a reader beside the writer";
  }
  std::vector<TrialRecord> trials;
  Store::open(folder).visit_trials(key,
                                   [&](TrialRecord each) { trials.push_back(std::move(each)); });
  ASSERT_EQ(trials.size(), 2);
  EXPECT_EQ(trials[0].measurement.samples, Numbers({1, 2}));
  EXPECT_EQ(trials[1].measurement.detail, "signal 11");
  EXPECT_EQ(answer_for(key).winner.options, record.winner.options);
}

TEST_F(Cache, KeepsExactlyTheTrialsThatCameAfterAPrune) {
  const auto count_in = [&](const Store& store) {
    int count = 0;
    store.visit_trials(key, [&](const TrialRecord& /*trial*/) { ++count; });
    return count;
  };
  {
    Store store = Store::open(folder);
    for (int count = 1; count <= 40; ++count) {
      store.erase(RecordType::Trials, key.id());
      EXPECT_EQ(count_in(store), 0);
      for (int i = 0; i < count; ++i) store.add(key.id(), {record.winner.candidate()});
      EXPECT_EQ(count_in(store), count);
    }
    store.sync();
  }
  EXPECT_EQ(count_in(Store::open(folder)), 40);
}

TEST_F(Cache, NamesTheFieldThatMissesAndOffersTheNearestEntry) {
  EXPECT_EQ(answer_for(key).miss, "it has not been tuned");
  Store::open(folder).put(record);
  Workload transposed = workload(kMatmul, kSizes);
  transposed.strides["A"] = {1, 8};
  Key cold = key;
  cold.timing = Timing::Cold;
  const std::vector<std::pair<Key, std::string>> misses{
      {key_of(workload(kMatmul, {{"M", 9}, {"K", 16}, {"N", 32}})),
       "shapes (8,16) (16,32) instead of (9,16) (16,32)"},
      {key_of(workload("def f(double(M,K) A, float(K,N) B) -> (C) { C(m,n) +=! A(m,k) * B(k,n) }",
                       kSizes)),
       "types float32 float32 instead of float64"},
      {key_of(transposed), "strides dense instead of #0=(1,8)"},
      {key_of(workload(kMatmul, kSizes), {cpu_class("avx2", 8), "gcc 12"}),
       "hardware threads 3 instead of 8"},
      {cold, "timing warm instead of cold"}};
  for (const auto& [other, reason] : misses) {
    const Answer answer = answer_for(other);
    EXPECT_FALSE(answer.cached);
    EXPECT_THAT(answer.miss, HasSubstr(reason));
    EXPECT_EQ(answer.nearest.value_or(Winner{}).options, record.winner.options);
  }
}

TEST_F(Cache, ServesAnotherVersionsWinnerAsStaleWhileItIsLegal) {
  Key upgraded = key;
  upgraded.compiler = "gcc 14";
  Store::open(folder).put(record);
  EXPECT_TRUE(answer_for(upgraded).cached && answer_for(upgraded).stale);
  EXPECT_FALSE(answer_for(key).stale);
  record.winner.options = {{"s0.retired", true}};
  Store::open(folder).put(record);
  EXPECT_THAT(answer_for(upgraded).miss, HasSubstr("no longer legal"));
}

TEST_F(Cache, TreatsADamagedOrMisfiledRecordAsAMiss) {
  Store::open(folder);
  std::string flipped = encode(record);
  flipped[40] ^= 1;
  WinnerRecord other = record;
  other.key.timing = Timing::Cold;
  for (const std::string& bytes :
       {flipped, encode(record).substr(0, 50), std::string(), encode(other)}) {
    open_table(folder.winners())->put(key.id(), bytes);
    testing::internal::CaptureStderr();
    EXPECT_FALSE(answer_for(key).cached);
    EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("ignoring the cache's record"));
  }
}

// A snapshot seeks again with one cursor, and passes over files by their filters.
TEST_F(Cache, ASnapshotFindsEachKeysVersionsWhicheverFilesTheyAreIn) {
  std::vector<Key> keys(12, key);
  {
    Store store = Store::open(folder);
    for (size_t version = 0; version < 3; ++version) {
      for (size_t i = 0; i < keys.size(); ++i) {
        keys[i].signature.scalars = std::to_string(i);
        record.key = keys[i];
        record.key.compiler = std::to_string(version);
        if (version < i % 4) store.write(entry_of(record));
      }
      store.sync();
    }
  }
  const Store snapshot = Store::open_to_read(folder);
  for (size_t turn = 0; turn < 2 * keys.size(); ++turn) {
    const size_t i = turn * 5 % keys.size();
    EXPECT_EQ(snapshot.versions(keys[i], keys[i].prefix()).size(), i % 4);
  }
  EXPECT_EQ(snapshot.winners(key.structure).size(), 18);
}

TEST_F(Cache, RefusesANewerFormatAndLeavesItAlone) {
  Store::open(folder).put(record);
  open_table(folder.winners())->put("version", "2");
  EXPECT_THAT([&] { Store::open(folder); },
              testing::ThrowsMessage<Error>(HasSubstr("has format 2")));
  EXPECT_FALSE(answer_for(key).cached);
  open_table(folder.winners())->put("version", "1");
  EXPECT_TRUE(answer_for(key).cached);
}

}  // namespace
}  // namespace tuneyard::test
