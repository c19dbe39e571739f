// Speaks phonemes with a Piper voice, and writes a WAV file.
#include <tenon/runtime.hpp>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <map>

constexpr uint32_t sampleRate = 22050;

/// Each line has a number, a space, and a phoneme.
static std::map<std::string, int64_t> readPhonemes(const std::string &path) {
  std::ifstream file(path);
  if (!file)
    throw std::runtime_error("cannot open " + path);
  std::map<std::string, int64_t> table;
  int64_t id;
  for (std::string phoneme; file >> id && std::getline(file.ignore(), phoneme);)
    table[phoneme] = id;
  return table;
}

/// Piper's voices expect ^ and $ around the text, and _ after each phoneme.
static std::vector<int64_t> encode(const std::string &text,
                                   const std::map<std::string, int64_t> &table) {
  std::vector<int64_t> ids{table.at("^"), table.at("_")};
  auto startsCharacter = [](char byte) { return (byte & 0xc0) != 0x80; }; // in UTF-8
  for (auto begin = text.begin(); begin != text.end();) {
    auto end = std::find_if(begin + 1, text.end(), startsCharacter);
    std::string phoneme(std::exchange(begin, end), end);
    if (!table.count(phoneme))
      throw std::runtime_error("the voice has no phoneme '" + phoneme + "'");
    ids.insert(ids.end(), {table.at(phoneme), table.at("_")});
  }
  ids.push_back(table.at("$"));
  return ids;
}

/// One channel of 16 bits. WAV is little-endian, as is every machine that Tenon runs on.
static void writeWav(const std::string &path, const float *samples, size_t count) {
  std::ofstream file(path, std::ios::binary);
  auto put = [&](auto... numbers) {
    (file.write(reinterpret_cast<const char *>(&numbers), sizeof numbers), ...);
  };
  const uint16_t pcm = 1, channels = 1, sampleBytes = 2, sampleBits = 16;
  const uint32_t formatBytes = 16, dataBytes = uint32_t(count) * sampleBytes;
  file << "RIFF";
  put(dataBytes + 36);
  file << "WAVEfmt ";
  put(formatBytes, pcm, channels, sampleRate, sampleRate * sampleBytes, sampleBytes, sampleBits);
  file << "data";
  put(dataBytes);
  for (size_t index = 0; index < count; ++index)
    put(int16_t(32767 * std::clamp(samples[index], -1.0f, 1.0f)));
  if (!file.flush())
    throw std::runtime_error("cannot write " + path);
}

int main(int argc, char **argv) try {
  if (argc != 5) {
    std::fputs("usage: speak MODULE TABLE PHONEMES WAV\n", stderr);
    return 2;
  }
  tenon::Module module(argv[1]);
  tenon::Context context(module);

  // The voice draws random numbers, so each run sounds a little different unless it has a seed.
  context.seed(1);

  const std::vector<int64_t> ids = encode(argv[3], readPhonemes(argv[2]));
  const int64_t length = int64_t(ids.size());
  const float scales[] = {0.667f, 1.0f, 0.8f}; // noise, slowness, and noise in the rhythm
  const int64_t idsShape[] = {1, length}, lengthShape[] = {1}, scalesShape[] = {3};

  // The model itself decides how long each phoneme lasts, so only the run knows the audio's size.
  TenonTensor audio =
      context.run({tenon::makeTensor(ids.data(), idsShape), tenon::makeTensor(&length, lengthShape),
                   tenon::makeTensor(scales, scalesShape)})[0];

  size_t samples = tenon::elementCount(audio);
  writeWav(argv[4], tenon::elementsOf<float>(audio), samples);
  std::printf("%.2f seconds of speech\n", double(samples) / sampleRate);
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
