"""The models to run, in ONNX's textual syntax. Their size is `n`, or the input `trips`."""

HEADER = '<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>'

ENCODER = """encoder (float[n, 256] x, float[n] mask, float[256, 768] w,
    float[256, 256] w_out) => (y)
    <int64[3] split = {-1, 12, 64}> {
    product = MatMul(x, w)
    rows = Reshape(product, split)
    heads = Transpose <perm = [1, 0, 2]> (rows)
    q, k, v = Split <num_outputs = 3> (heads)
    keys = Transpose <perm = [0, 2, 1]> (k)
    scores = MatMul(q, keys)
    masked = Add(scores, mask)
    shares = Softmax(masked)
    mixed = MatMul(shares, v)
    tokens = Transpose <perm = [1, 0, 2]> (mixed)
    joined = Flatten(tokens)
    y = MatMul(joined, w_out)
}"""

INT8_LAYER = """layer (float[n, 256] x, float[256, 512] w) => (y)
    <float step = {0.004}, int8 zero = {0}> {
    codes = QuantizeLinear(w, step, zero)
    bytes, scale, offset = DynamicQuantizeLinear(x)
    sums = MatMulInteger(bytes, codes, offset)
    floats = Cast <to = 1> (sums)
    y = Mul(floats, scale)
}"""

CONVOLUTIONS = """audio (float[1, 1, n] x, float[32, 1, 7] w_in, float[32, 32, 3] w,
    float[32, 1, 4] w_out) => (y) {
    features = Conv <pads = [3, 3]> (x, w_in)
    active = Relu(features)
    dilated = Conv <pads = [4, 4], dilations = [4]> (active, w)
    y = ConvTranspose <strides = [2]> (dilated, w_out)
}"""

SPECTRUM = "spectrum (float[1, n, 1] x) => (y) { y = DFT(x) }"

SELECTION = """selection (float[n] x) => (sums, best) <float zero = {0}, int64 axis = {0}> {
    chosen = Greater(x, zero)
    kept = Compress(x, chosen)
    sums = CumSum(kept, axis)
    count = Shape(kept)
    best, places = TopK(kept, count)
}"""

LSTM = """lstm (float[n, 1, 64] x, float[1, 512, 64] w, float[1, 512, 128] w_back) => (y) {
    y = LSTM <hidden_size = 128> (x, w, w_back)
}"""

STACKING_LOOP = """stacking (float[1, 64] x, int64 trips, float[64, 64] w) => (y) <bool on = {1}> {
    last, y = Loop("", on, x) <body = trip (int64 i, bool was_on, float[1, 64] old)
        => (bool goes_on, float[1, 64] new, float[1, 64] row) {
        goes_on = Less(i, trips)
        product = MatMul(old, w)
        new = Cos(product)
        row = Identity(new)
    }>
}"""

APPENDING_LOOP = """appending (float[1, 256] x, int64 trips) => (y) {
    empty = SequenceEmpty()
    list = Loop(trips, , empty) <body = trip (int64 i, bool on, seq(float[]) old)
        => (bool goes_on, seq(float[]) new) {
        goes_on = Identity(on)
        number = Cast <to = 1> (i)
        item = Mul(x, number)
        new = SequenceInsert(old, item)
    }>
    y = ConcatFromSequence <axis = 0> (list)
}"""

STREAM = """stream (float[n, 1, 64] x, float[1, 1, 128] past, float[1, 384, 64] w,
    float[1, 384, 128] w_back) => (y, present) {
    y, present = GRU <hidden_size = 128> (x, w, w_back, , , past)
}"""

DECODER = """decoder (float[1, n, 256] x, int32[1, total] attention_mask, float[256, 512] w,
    float[1, 2, length, 64] past_key, float[1, 2, length, 64] past_value)
    => (y, present_key, present_value) <int64[1] axes = {1}, int32 one = {1}> {
    packed = MatMul(x, w)
    lengths = ReduceSum <keepdims = 0> (attention_mask, axes)
    last = Sub(lengths, one)
    extent = Shape <start = 1> (attention_mask)
    longest = Cast <to = 6> (extent)
    y, present_key, present_value = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 2> (packed, , , past_key, past_value, last, longest)
}"""

PLAIN_DECODER = """plain (float[1, 4, n, 64] x, float[1, 4, length, 64] past_key,
    float[1, 4, length, 64] past_value) => (y, present_key, present_value) {
    present_key = Concat <axis = 2> (past_key, x)
    present_value = Concat <axis = 2> (past_value, x)
    keys = Transpose <perm = [0, 1, 3, 2]> (present_key)
    scores = MatMul(x, keys)
    shares = Softmax(scores)
    y = MatMul(shares, present_value)
}"""
