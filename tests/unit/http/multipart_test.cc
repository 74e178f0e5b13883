#include "common/http/multipart.h"

#include <random>

#include "tests/support/results.h"

namespace tamp::http {
namespace {

using test::FailsWith;
using test::Must;

constexpr const char* kType = "multipart/form-data; boundary=edge";

class InPieces : public StringSource {
 public:
  InPieces(std::string_view text, size_t piece) : StringSource(text), piece_(piece) {}
  Result<size_t> Read(std::span<char> into) override {
    return StringSource::Read(into.first(std::min(piece_, into.size())));
  }

 private:
  size_t piece_;
};

// "name: content".
Result<std::string> Receive(const StringMap& headers, std::string_view body, size_t piece = 4096) {
  InPieces source(body, piece);
  TAMP_ASSIGN(const auto upload, OpenUpload({.headers = headers, .body = &source}));
  TAMP_ASSIGN(const std::string content, ReadAll(*upload, SIZE_MAX));
  return upload->file_name() + ": " + content;
}

Result<std::string> ReceiveForm(std::string_view body, size_t piece = 4096) {
  return Receive({{"content-type", kType}}, body, piece);
}

std::string Part(std::string_view parameters, std::string_view content) {
  return fmt::format("--edge\r\nContent-Disposition: form-data; {}\r\n\r\n{}\r\n", parameters, content);
}

std::string File(std::string_view content) { return Part(R"(name="data"; filename="a.csv")", content); }

TEST(MultipartTest, FindsTheFileAmongFieldsHoweverTheBodyIsCut) {
  const std::string content = "x\r\n--edge-not\r\n--edg\r\n--edge x\r\n";
  const std::string body =
      "preamble\r\n" + Part("name=before", "1") + File(content) + Part("name=after", "") + "--edge--\r\nepilogue";
  for (size_t piece = 1; piece <= body.size(); ++piece) {
    ASSERT_EQ(Must(ReceiveForm(body, piece)), "a.csv: " + content) << "in pieces of " << piece;
  }
}

TEST(MultipartTest, KeepsRandomContentThatIsFullOfNearBoundaries) {
  const std::vector<std::string> bits = {"\r", "\n", "\r\n--", "\r\n--edg", "\r\n--edgex", "-", {"\0", 1}, "payload"};
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    std::string content;
    for (const size_t size = random() % 300'000; content.size() < size;) content += bits[random() % bits.size()];
    const std::string got = Must(ReceiveForm(File(content) + "--edge--", 1 + random() % 200'000));
    ASSERT_TRUE(got == "a.csv: " + content) << "seed " << seed;
  }
}

TEST(MultipartTest, EveryTruncationIsAnError) {
  const std::string body = File("1,2\r\n") + Part("name=after", "x") + "--edge--";
  for (size_t size = 0; size < body.size(); ++size) {
    ASSERT_THAT(ReceiveForm(body.substr(0, size)), FailsWith(Code::kInvalid, "closing boundary")) << size;
  }
}

TEST(MultipartTest, ReadsNamesAndBoundariesAsSendersWriteThem) {
  EXPECT_EQ(Must(Receive({{"content-type", R"(Multipart/Form-Data; charset=utf-8; Boundary="a; b")"}},
                         "--a; b \t\r\ncontent-disposition: form-data; filename=\"x;\\\"y\\z\"\r\n\r\n\r\n--a; b--")),
            "x;\"y\\z: ");
  EXPECT_EQ(Must(ReceiveForm(Part("filename=e; filename*=UTF-8''%C3%A9", "1") + "--edge--")), "é: 1");
  EXPECT_EQ(Must(ReceiveForm(Part("name=file", "1") + "--edge--")), ": 1");
}

TEST(MultipartTest, RefusesWhatItWouldOtherwiseLose) {
  EXPECT_THAT(ReceiveForm(File("1") + File("2") + "--edge--"), FailsWith(Code::kInvalid, "second file"));
  EXPECT_THAT(ReceiveForm(Part("name=a", "1") + "--edge--"), FailsWith(Code::kInvalid, "no file"));
  EXPECT_THAT(ReceiveForm(Part("name=file\r\nContent-Transfer-Encoding: base64", "MQ==") + "--edge--"),
              FailsWith(Code::kInvalid, "base64"));
  EXPECT_THAT(ReceiveForm(Part(std::string(200'000, 'x'), "")), FailsWith(Code::kInvalid, "headers"));
  EXPECT_THAT(Receive({{"content-type", "multipart/form-data"}}, ""), FailsWith(Code::kInvalid, "boundary"));
}

TEST(MultipartTest, AnyOtherBodyIsTheFileItself) {
  EXPECT_EQ(Must(Receive({}, "--edge")), ": --edge");
  EXPECT_EQ(Must(Receive({{"content-disposition", "attachment; filename*=UTF-8''a%20b.csv"}}, "1")), "a b.csv: 1");
}

}  // namespace
}  // namespace tamp::http
