// A template for test_host_program.py. It writes the absolute values of a table of nine rows, and
// then negates rows 1, 3 and 4, and all but the last task's part of row 8.

func.func private @negate(%call: !host.call, %from: !host.address, %to: !host.address, %row: i64,
                          %tasks: i64) -> i32 {
  %row_bytes = arith.constant $row_bytes : i64
  %bytes = arith.muli %row, %row_bytes : i64
  %x = host.offset %from, %bytes
  %y = host.offset %to, %bytes
  host.launch %call step $neg_step @$neg_name(%x, %y) tasks %tasks

  // The status leaves a branch here, and then a loop in the caller.
  %bad_row = arith.constant $bad_row : i64
  %is_bad = arith.cmpi eq, %row, %bad_row : i64
  scf.if %is_bad {
    %failure = arith.constant $neg_status : i32
    host.check %failure
  }
  %ok = arith.constant 0 : i32
  return %ok : i32
}

func.func @$entry(%call: !host.call) -> i32 {
  %0 = arith.constant 0 : i64
  %1 = arith.constant 1 : i64
  %2 = arith.constant 2 : i64
  %4 = arith.constant 4 : i64
  %8 = arith.constant 8 : i64
  %abs_tasks = arith.constant $abs_tasks : i64
  %neg_tasks = arith.constant $neg_tasks : i64
  %table = host.input %call[0]
  %result = host.output %call[0]
  host.launch %call step $abs_step @$abs_name(%table, %result) tasks %abs_tasks

  // Rows 0 to 3, with addresses that the loop carries. An even row gets no task.
  %row_bytes = arith.constant $row_bytes : i64
  %ends:2 = scf.for %row = %0 to %4 step %1 iter_args(%x = %table, %y = %result)
      -> (!host.address, !host.address) : i64 {
    %is_odd = arith.remui %row, %2 : i64
    %tasks = arith.muli %is_odd, %neg_tasks : i64
    host.launch %call step $neg_step @$neg_name(%x, %y) tasks %tasks
    %next_x = host.offset %x, %row_bytes
    %next_y = host.offset %y, %row_bytes
    scf.yield %next_x, %next_y : !host.address, !host.address
  }

  // Rows 4 and 8.
  %past = scf.while (%row = %4) : (i64) -> i64 {
    %goes_on = arith.cmpi sle, %row, %8 : i64
    scf.condition(%goes_on) %row : i64
  } do {
  ^body(%row: i64):
    %is_last = arith.cmpi eq, %row, %8 : i64
    %tasks = scf.if %is_last -> i64 {
      %fewer = arith.subi %neg_tasks, %1 : i64
      scf.yield %fewer : i64
    } else {
      scf.yield %neg_tasks : i64
    }
    %status = func.call @negate(%call, %table, %result, %row, %tasks)
        : (!host.call, !host.address, !host.address, i64, i64) -> i32
    host.check %status
    %next = arith.muli %row, %2 : i64
    scf.yield %next : i64
  }
  %ok = arith.constant 0 : i32
  return %ok : i32
}
