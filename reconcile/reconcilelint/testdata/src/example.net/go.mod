module example.net

go 1.25.0
