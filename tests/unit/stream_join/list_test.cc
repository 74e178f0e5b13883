#include <rocksdb/db.h>

#include "plugins/stream_join/list_store.h"
#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::stream_join {
namespace {

using namespace std::string_literals;
using test::FailsWith;
using test::Must;
using testing::ElementsAre;
using testing::Pair;

List Mixed() { return {{"h1", Side::kLeft, "a"}, {"", Side::kRight, "\1b"}, {"h3", Side::kRight, ""}}; }

List WithoutHeaders(List list) {
  for (Element& element : list) element.headers.clear();
  return list;
}

TEST(ListFormatTest, KeepsItsBytes) {
  EXPECT_EQ(EncodeList(Mixed(), ListFormat::kPlain),
            "\1\3"
            "\2\1a"
            "\3\0\1b"
            "\1\0"s);
  EXPECT_EQ(EncodeList(Mixed(), ListFormat::kHeaders),
            "\1\3"
            "\5\2h1\1a"
            "\4\0\0\1b"
            "\4\2h3\0"s);
  EXPECT_EQ(HeaderSections(Mixed()),
            "\2h1"
            "\0"
            "\2h3"s);
  EXPECT_EQ(HeaderSections(WithoutHeaders(Mixed())), std::nullopt);
  EXPECT_EQ(EncodeKey({Side::kLeft, 258, "k"}), "\1\0\0\0\0\0\0\1\2k"s);
  EXPECT_EQ(EncodeValue({true, 300, 5, "{}"}), "\1\xac\2\5{}");
}

TEST(ListFormatTest, AChangeHasItsSidesWithOrWithoutHeaders) {
  const std::string plain = EncodeList(Mixed(), ListFormat::kPlain);
  EXPECT_EQ(Must(DecodeChange(plain, HeaderSections(Mixed()))), Mixed());
  EXPECT_EQ(Must(DecodeChange(plain, std::nullopt)), WithoutHeaders(Mixed()));
  EXPECT_THAT(DecodeChange(plain, "\2h1"), FailsWith(Code::kCorrupt, "3 element(s)"));
}

TEST(ListFormatTest, RefusesWhatIsCutShortOrNewer) {
  for (const ListFormat format : {ListFormat::kPlain, ListFormat::kHeaders}) {
    const std::string bytes = EncodeList(Mixed(), format);
    EXPECT_TRUE(DecodeList(bytes, format).ok());
    for (size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_EQ(DecodeList(bytes.substr(0, size), format).status().code(), Code::kCorrupt) << size;
    }
    EXPECT_THAT(DecodeList("\2" + bytes.substr(1), format), FailsWith(Code::kNewerFormat, "later release"));
  }
  EXPECT_THAT(DecodeList("\1\xff\xff\xff\xff\xff\1", ListFormat::kPlain), FailsWith(Code::kCorrupt, "early"));
}

TEST(ListFormatTest, TellsANullHeaderFromAnEmptyOne) {
  const std::string bytes = EncodeHeaders(std::vector<stream::Header>{{"a", std::nullopt}, {"a", ""}, {"", "v"}});
  std::vector<stream::Header> headers;
  Must(DecodeHeaders(bytes, headers));
  using testing::FieldsAre;
  EXPECT_THAT(headers, ElementsAre(FieldsAre("a", std::nullopt), FieldsAre("a", ""), FieldsAre("", "v")));
}

class ListStoreTest : public testing::Test {
 protected:
  Result<std::unique_ptr<ListStore>> Open(ListFormat format) { return ListStore::Open(folder.path(), format, 8 << 20); }
  static std::string Key(int64_t time) { return EncodeKey({Side::kLeft, time, "k"}); }

  // As RocksDB itself has them.
  std::map<std::string, int> ListsByFamily() {
    std::vector<rocksdb::ColumnFamilyHandle*> handles;
    rocksdb::DB* opened = nullptr;
    const std::vector<rocksdb::ColumnFamilyDescriptor> families{{"default", {}}, {"headers", {}}};
    Must(rocksdb::DB::OpenForReadOnly({}, folder.path(), families, &handles, &opened).ok()
             ? Status()
             : Internal("it does not open"));
    const std::unique_ptr<rocksdb::DB> db(opened);
    std::map<std::string, int> counts;
    for (rocksdb::ColumnFamilyHandle* each : handles) {
      const std::unique_ptr<rocksdb::ColumnFamilyHandle> family(each);
      const std::unique_ptr<rocksdb::Iterator> list(db->NewIterator({}, each));
      int& count = counts[family->GetName()];
      for (list->SeekToFirst(); list->Valid(); list->Next()) ++count;
    }
    return counts;
  }

  test::TempDir folder;
};

TEST_F(ListStoreTest, ANewStoreUsesOnlyTheSecondFamily) {
  auto store = Must(Open(ListFormat::kHeaders));
  Must(store->Put(Key(1), Mixed()));
  Must(store->Save({"a1", 7}));
  store.reset();
  EXPECT_THAT(ListsByFamily(), ElementsAre(Pair("default", 0), Pair("headers", 1)));
  EXPECT_THAT(Open(ListFormat::kPlain), FailsWith(Code::kInvalid, "delete " + folder.path().string()));
  EXPECT_EQ(Must(Must(Open(ListFormat::kHeaders))->Get(Key(1))), Mixed());
}

TEST_F(ListStoreTest, AnOldListMovesWhenItIsReadOrWritten) {
  auto store = Must(Open(ListFormat::kPlain));
  for (const int64_t time : {1, 2, 3, 4}) Must(store->Put(Key(time), Mixed()));
  Must(store->Save({"a1", 7}));
  store.reset();

  store = Must(Open(ListFormat::kHeaders));
  EXPECT_EQ(store->format(), ListFormat::kHeaders);
  EXPECT_EQ(Must(store->Get(Key(1))), WithoutHeaders(Mixed()));
  EXPECT_EQ(Must(store->ReadMark()).value_or(StoreMark()).attempt, "a1");
  Must(store->Put(Key(3), Mixed()));
  Must(store->Put(Key(4), {}));
  Must(store->Save({"a2", 9}));
  store.reset();
  EXPECT_THAT(ListsByFamily(), ElementsAre(Pair("default", 1), Pair("headers", 2)));

  store = Must(Open(ListFormat::kHeaders));
  const auto cursor = Must(store->KeysFrom(""));
  for (const int64_t time : {1, 2, 3}) EXPECT_EQ(Must(cursor->Next()), Key(time));
  EXPECT_EQ(Must(cursor->Next()), std::nullopt);
  EXPECT_EQ(Must(store->Get(Key(3))), Mixed());
  std::vector<int64_t> times;
  Must(store->FindTimes({Side::kLeft, 2, "k"}, 9, times));
  Must(store->FindTimes({Side::kRight, 0, "k"}, 9, times));
  EXPECT_THAT(times, ElementsAre(2, 3));
}

TEST_F(ListStoreTest, ChangesThatWereCutShortLeaveNoMark) {
  auto store = Must(Open(ListFormat::kHeaders));
  Must(store->Save({"a1", 7}));
  Must(store->Put(Key(1), Mixed()));
  Must(store->Get(Key(1)));
  store.reset();
  store = Must(Open(ListFormat::kHeaders));
  EXPECT_EQ(Must(store->Get(Key(1))), Mixed());
  EXPECT_FALSE(Must(store->ReadMark()).has_value());
}

}  // namespace
}  // namespace tamp::stream_join
