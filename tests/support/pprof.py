"""Reads pprof from the wire format, sharing nothing with smolder's writer or its schema."""
import gzip
from collections import defaultdict, namedtuple

Sample = namedtuple("Sample", "frames values labels")
Frame = namedtuple("Frame", "name file line start_line mapping address system_name")


def take_varint(data, position):
    value = shift = 0
    while True:
        byte = data[position]
        position += 1
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            return value, position


class Message:
    def __init__(self, data):
        self.fields = defaultdict(list)
        position = 0
        while position < len(data):
            key, position = take_varint(data, position)
            value, position = take_varint(data, position)
            assert key & 7 in (0, 2)
            if key & 7 == 2:
                value, position = data[position : position + value], position + value
            self.fields[key >> 3].append(value)

    def number(self, field):
        assert len(self.fields[field]) <= 1
        return sum(self.fields[field])

    def numbers(self, field):
        result = []
        for packed in self.fields[field]:
            position = 0
            while position < len(packed):
                value, position = take_varint(packed, position)
                result.append(value)
        return result

    def messages(self, field):
        return [Message(data) for data in self.fields[field]]


class Profile:
    """Parsing asserts the rules of go tool pprof, Parca and Pyroscope."""

    def __init__(self, data):
        top = Message(gzip.decompress(data))
        self.strings = [text.decode("utf-8") for text in top.fields[6]]
        assert self.strings[0] == ""

        self.mappings, self.locations, self.functions = (top.messages(n) for n in (3, 4, 5))
        for table in self.mappings, self.locations, self.functions:
            assert [entry.number(1) for entry in table] == list(range(1, len(table) + 1))
        assert all(mapping.number(7) for mapping in self.mappings)

        self.types = [self.value_type(entry) for entry in top.messages(1)]
        assert self.types and not any("-" in name for name, _ in self.types)
        self.period_type = self.value_type(top.messages(11)[0])
        self.time, self.duration, self.period = (top.number(n) for n in (9, 10, 12))
        self.default_type = self.text(top, 14)
        self.comments = [self.strings[index] for index in top.numbers(13)]
        self.frames_at = [self.location(location) for location in self.locations]
        self.samples = [self.sample(entry) for entry in top.messages(2)]

    def text(self, message, field):
        return self.strings[message.number(field)]

    def value_type(self, message):
        return self.text(message, 1), self.text(message, 2)

    def location(self, location):
        assert 1 <= location.number(2) <= len(self.mappings)
        mapping = self.mappings[location.number(2) - 1]
        assert mapping.number(2) <= location.number(3) < mapping.number(3)

        frames = []
        for line in location.messages(4):
            assert line.number(1) >= 1
            function = self.functions[line.number(1) - 1]
            frames.append(
                Frame(
                    self.text(function, 2),
                    self.text(function, 4),
                    line.number(2),
                    function.number(5),
                    self.text(mapping, 5),
                    location.number(3),
                    self.text(function, 3),
                )
            )
        assert frames and all(frame.name for frame in frames)
        return frames

    def sample(self, sample):
        assert all(sample.numbers(1)) and len(sample.numbers(2)) == len(self.types)
        labels = {
            self.text(label, 1): self.text(label, 2) or label.number(3)
            for label in sample.messages(3)
        }
        assert all(labels) and len(labels) == len(sample.messages(3))

        frames = [frame for location in sample.numbers(1) for frame in self.frames_at[location - 1]]
        return Sample(frames, sample.numbers(2), labels)

    def label_values(self, key):
        return {sample.labels.get(key) for sample in self.samples}

    @property
    def seconds(self):
        return sum(sample.values[-1] for sample in self.samples) / 1e9
