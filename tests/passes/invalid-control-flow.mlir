// RUN: tenon-opt --verify-diagnostics %s

#n = #tenon.symbol<0, "n", 0 to 9, typical 1>

func.func private @same(%x: tensor<i64>) -> tensor<i64> {
  return %x : tensor<i64>
}

func.func private @itself() {
  // expected-error @+1 {{cannot call the function that it is in}}
  tenon.loop @itself() counting <#n> carrying () : () -> ()
  return
}

func.func @size_of_many(%two: tensor<2xi64>) {
  // expected-error @+1 {{needs an input of one element}}
  tenon.size <#n> = %two, "" : tensor<2xi64>
  return
}

func.func @size_of_a_formula(%one: tensor<i64>) {
  // expected-error @+1 {{can give a value only to a symbol}}
  tenon.size <#n + 1> = %one, "" : tensor<i64>
  return
}

func.func @no_condition(%one: tensor<i64>) {
  // expected-error @+1 {{needs either a condition or a test}}
  %y = tenon.if then @same else @same(%one) : (tensor<i64>) -> tensor<i64>
  return
}

func.func @many_conditions(%one: tensor<i64>, %flags: tensor<2xi8>) {
  // expected-error @+1 {{needs a condition of one element}}
  %y = tenon.if %flags then @same else @same(%one) : (tensor<2xi8>, tensor<i64>) -> tensor<i64>
  return
}

func.func @missing_function(%one: tensor<i64>) {
  // expected-error @+1 {{must call private functions that its module defines}}
  %y = tenon.if test <#n> then @same else @missing(%one) : (tensor<i64>) -> tensor<i64>
  return
}

func.func @wrong_operand(%two: tensor<2xi64>) {
  // expected-error @+1 {{must pass what @same takes}}
  %y = tenon.if test <#n> then @same else @same(%two) : (tensor<2xi64>) -> tensor<i64>
  return
}

func.func @wrong_result(%one: tensor<i64>) {
  // expected-error @+1 {{must have the results of @same}}
  %y = tenon.if test <#n> then @same else @same(%one) : (tensor<i64>) -> tensor<f32>
  return
}

func.func @formula_as_counter(%one: tensor<i64>) {
  // expected-error @+1 {{needs a symbol for its counter}}
  %y = tenon.loop @same() counting <2 * #n> carrying (%one) : (tensor<i64>) -> tensor<i64>
  return
}

func.func @missing_result(%one: tensor<i64>) {
  // expected-error @+1 {{needs a result for each carried value}}
  tenon.loop @same() counting <#n> carrying (%one) : (tensor<i64>) -> ()
  return
}

func.func @missing_condition(%one: tensor<i64>, %flag: tensor<i8>) {
  // expected-error @+1 {{needs a body that gives the next condition first}}
  tenon.loop @same(%one) counting <#n> while %flag carrying () : (tensor<i8>, tensor<i64>) -> ()
  return
}

func.func @changed_rank(%one: tensor<i64>) {
  // expected-error @+1 {{must carry values that keep their type and rank}}
  %y = tenon.loop @same() counting <#n> carrying (%one) : (tensor<i64>) -> tensor<2xi64>
  return
}

func.func @wrong_scan(%one: tensor<i64>) {
  // expected-error @+1 {{must stack or concatenate the scan outputs}}
  %y = tenon.loop @same(%one) counting <#n> carrying () : (tensor<i64>) -> tensor<2x2xi64>
  return
}
