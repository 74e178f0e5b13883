#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/columnar/batch.h"

// Operations on conformed arrays, which treat a dictionary and its dense form alike.
namespace tamp {

// Whether it holds single strings or byte strings, in either form.
bool IsText(const arrow::Array& array);
// Whether it is the type of conformed text in dictionary codes.
bool IsCodedText(const arrow::DataType& type);

// About the memory that its rows take. A dictionary counts whole.
int64_t ByteSize(const arrow::Array& array);
int64_t ByteSize(const arrow::RecordBatch& batch);

int64_t TotalRows(std::span<const ArrayPtr> chunks);
// A bit for each row of the chunks, or null if every row is valid.
std::shared_ptr<arrow::Buffer> JoinValidity(std::span<const ArrayPtr> chunks);

// A batch of these columns, named by position. There is at least one.
BatchPtr MakeBatch(std::vector<ArrayPtr> columns);
std::vector<ArrayPtr> ColumnChunks(std::span<const BatchPtr> batches, int column);

Result<ArrayPtr> Densify(const ArrayPtr& array);
Result<ArrayPtr> TakeRows(const ArrayPtr& array, std::span<const uint32_t> rows);

// Text chunks as one dictionary array, whose dictionary holds each value that occurs once, and no other.
Result<ArrayPtr> EncodeDictionary(std::span<const ArrayPtr> chunks);
// The same, or null as soon as it shows that most values are distinct.
Result<ArrayPtr> EncodeDictionaryIfRepetitive(std::span<const ArrayPtr> chunks);

// Whether two arrays of one column hold the same values.
Result<bool> SameValues(const ArrayPtr& a, const ArrayPtr& b);

// Chunks of any type as one array. Text stays in codes where that pays.
Result<ArrayPtr> JoinChunks(std::span<const ArrayPtr> chunks);

// Drops the entries that no row uses, as after a slice, from a dictionary of text that is large beside its rows. Arrays
// of any other type come back as they are.
Result<ArrayPtr> TrimDictionary(const ArrayPtr& array);

}  // namespace tamp
