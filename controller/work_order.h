#pragma once

#include "common/catalog/records.h"

namespace tamp::controller {

// Whether the subtask loads into an indexed table. Only one such runs at a time in a partition.
bool LoadsKeys(const TableState& table, const Subtask& subtask);

// Whether two loads may write to one partition.
bool Overlap(const Subtask& a, const Subtask& b);

// Whether it may read any segment of a set, without having claimed it.
bool ReadsWholeSet(const TableState& table, const Subtask& subtask);

// The set that it reads or loads into, as FindSet takes it.
std::string SetOf(const Subtask& subtask);

// What an attempt needs of the table as it is now. Conflict if that is gone.
Result<WorkOrder> OrderFor(const TableState& table, const Subtask& subtask, std::string attempt_id);

// Whether a move can go to this table, which may be null.
Status CheckTarget(const TableState* target);
// Turns the order of a subtask that moves rows towards its target.
Result<WorkOrder> AsMove(WorkOrder order, const TableState& source, const TableState* target);

}  // namespace tamp::controller
