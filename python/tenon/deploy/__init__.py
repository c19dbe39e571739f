"""What a module needs beside it in a C program or in a browser."""
