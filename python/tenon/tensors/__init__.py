"""The arrays that go into a module and come out of it."""
