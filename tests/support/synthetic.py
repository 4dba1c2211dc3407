"""Writes pprof as other tools might, sharing nothing with smolder's writer."""
from collections import namedtuple

# A frame is a name, or one of these.
Place = namedtuple("Place", "name mapping file line", defaults=("", "", 0))


def varint(value):
    value &= 2**64 - 1
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(encoded + bytes([value]))


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """Fields 1, 2, ... of which any may be None."""
    return b"".join(field(n, value) for n, value in enumerate(values, 1) if value is not None)


class Writer:
    def __init__(self, columns=("cpu/nanoseconds",), period=None, id_step=1, packs=True):
        self.strings, self.places, self.mappings = {"": 0}, {}, {}
        self.id_step, self.packs = id_step, packs
        self.parts = [field(1, self.value_type(column)) for column in columns]
        if period:
            self.parts += [field(11, self.value_type(period[0])), field(12, period[1])]

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def value_type(self, column):
        return message(*map(self.string, column.split("/")))

    def mapping(self, path):
        if path and path not in self.mappings:
            self.mappings[path] = (len(self.mappings) + 1) * self.id_step
            entry = message(self.mappings[path], 0, 1 << 40, 0, self.string(path), None, 1)
            self.parts.append(field(3, entry))
        return self.mappings.get(path)

    def location(self, place):
        if place not in self.places:
            number = self.places[place] = (len(self.places) + 1) * self.id_step
            name, mapping, file, line = Place(place) if isinstance(place, str) else place
            location = message(number, self.mapping(mapping), number, message(number, line))
            function = message(number, self.string(name), None, self.string(file))
            self.parts += [field(4, location), field(5, function)]
        return self.places[place]

    def repeated(self, number, values):
        if self.packs:
            return field(number, b"".join(map(varint, values)))
        return b"".join(field(number, value) for value in values)

    def add(self, stack, *values, **labels):
        """The stack is root first: a list of frames, or their names with spaces between."""
        frames = stack.split() if isinstance(stack, str) else stack
        sample = self.repeated(1, [self.location(frame) for frame in reversed(frames)])
        sample += self.repeated(2, values)
        for key, value in labels.items():
            parts = (None, value) if isinstance(value, int) else (self.string(value),)
            sample += field(3, message(self.string(key), *parts))
        self.parts.append(field(2, sample))
        return self

    def __bytes__(self):
        return b"".join(self.parts + [field(6, text.encode()) for text in self.strings])

    def save(self, path):
        path.write_bytes(bytes(self))
        return path
