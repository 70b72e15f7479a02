-- Arithmetic alone: a training run that misses nearly all that lua.lua does.
local sum = 0
for i = 1, 100000 * tonumber(arg[1]) do sum = (sum + i * i) % 1009 end
print(sum)
