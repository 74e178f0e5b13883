file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(tamp_simulation OBJECT ${sources})
tamp_compile_together(tamp_simulation)
target_link_libraries(tamp_simulation PUBLIC tamp_test_cluster Boost::program_options)

foreach(program simulate simulate_broken)
  add_executable(${program})
  target_link_libraries(${program} PRIVATE tamp_simulation)
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

foreach(first 0 100)
  add_test(NAME Simulation.SeedsFrom${first} COMMAND simulate --first-seed ${first} --seeds 100)
  set_tests_properties(Simulation.SeedsFrom${first} PROPERTIES LABELS long)
endforeach()
add_test(NAME Simulation.SeedReplaysTheSameRun COMMAND simulate --first-seed 200 --seeds 5 --twice)

# The linter reads the product's own files, and has no use for the copies.
if(NOT TAMP_UNITY_BUILD)
  return()
endif()

# Gives simulate_broken a copy of a product file, with each OLD text replaced by the NEW one after it. The linker takes
# the copy in the original's place, which is therefore compiled by itself.
function(tamp_break library file)
  set(original ${PROJECT_SOURCE_DIR}/${file})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  set_source_files_properties(${original} TARGET_DIRECTORY ${library} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  file(READ ${original} text)
  math(EXPR last "${ARGC} - 1")
  foreach(old RANGE 2 ${last} 2)
    math(EXPR new "${old} + 1")
    string(FIND "${text}" "${ARGV${old}}" at)
    if(at EQUAL -1)
      message(FATAL_ERROR "${file} no longer has the safeguard that the simulation is tried without: ${ARGV${old}}")
    endif()
    string(REPLACE "${ARGV${old}}" "${ARGV${new}}" text "${text}")
  endforeach()
  set(copy ${CMAKE_CURRENT_BINARY_DIR}/broken/${file})
  file(WRITE ${copy}.new "#include \"tests/simulation/removal.h\"\n${text}")
  file(COPY_FILE ${copy}.new ${copy} ONLY_IF_DIFFERENT)
  target_sources(simulate_broken PRIVATE ${copy})
endfunction()

tamp_break(tamp_controller controller/journal.cc
  "return stores.meta->Multi(*ops);"
  [[if (test::Removed("epoch-check")) {
      TAMP_ASSIGN(const auto epoch, stores.meta->Get(layout::kEpoch, nullptr));
      ops->front().version = epoch->version;
    }
    return stores.meta->Multi(*ops);]]
  "verdict->landed ? FinishBatch() : Send();"
  [[(verdict->landed && !test::Removed("read-back-and-resend")) || test::Removed("read-back-and-go-on")
        ? FinishBatch() : Send();]])
tamp_break(tamp_controller controller/task_queue.cc
  "const auto found = index_.running_by_attempt().find(attempt_id);"
  [[for (const auto& [id, subtask] : subtasks_) {
      if (test::Removed("attempt-check") && subtask.claims() && subtask.attempt_id == attempt_id) return &subtask;
    }
    const auto found = index_.running_by_attempt().find(attempt_id);]])
tamp_break(tamp_minion minion/minion.cc
  "Op::Check(layout::Assignment(session_id_, attempt_id))"
  [[Op::Check(test::Removed("attempt-check") ? layout::kReports : layout::Assignment(session_id_, attempt_id))]])

# The first seed only saves time.
function(tamp_expect_caught safeguard first_seed finding)
  add_test(NAME Simulation.CatchesRemovalOf.${safeguard} COMMAND simulate_broken --first-seed ${first_seed} --seeds 200)
  set_tests_properties(Simulation.CatchesRemovalOf.${safeguard} PROPERTIES LABELS long
                       ENVIRONMENT TAMP_REMOVE=${safeguard} PASS_REGULAR_EXPRESSION "FAILED: .*(${finding}).*--first-seed")
endfunction()

tamp_expect_caught(epoch-check 1 "a deposed leader wrote")
tamp_expect_caught(attempt-check 1 "an attempt that had ended")
tamp_expect_caught(read-back-and-resend 1 "was sent again")
tamp_expect_caught(read-back-and-go-on 5 "lost or doubled|an attempt that had ended|no commit had condemned|stuck")
