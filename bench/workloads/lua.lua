-- usage: lua lua.lua SEED ROUNDS. Tables, strings, closures, objects and coroutines.
local state, rounds = tonumber(arg[1]), tonumber(arg[2])

local function random(limit)
  state = (state * 1103515245 + 12345) % 2147483648
  return state // 256 % limit + 1
end

local function word()
  local letters = {}
  for i = 1, 2 + random(6) do letters[i] = string.char(96 + random(9)) end
  return table.concat(letters)
end

local function count_words()
  local words, seen, ranked = {}, {}, {}
  for i = 1, 200 + random(100) do words[i] = word() end
  local text = table.concat(words, " ")
  for stem in text:gmatch("(%a%a)%a*") do seen[stem] = (seen[stem] or 0) + 1 end
  for stem, times in pairs(seen) do ranked[#ranked + 1] = ("%03d %s"):format(times, stem) end
  table.sort(ranked, function(a, b) return a > b end)
  return #ranked[1] + select(2, text:gsub("[aei]+", string.upper))
end

local Node = {}
Node.__index = Node

function Node.insert(node, key)
  if not node then return setmetatable({ key = key }, Node) end
  local side = key < node.key and "left" or "right"
  node[side] = Node.insert(node[side], key)
  return node
end

function Node:walk()
  if self.left then self.left:walk() end
  coroutine.yield(self.key)
  if self.right then self.right:walk() end
end

local function sort_by_tree()
  local root, sum = nil, 0
  for _ = 1, 100 + random(100) do root = Node.insert(root, random(5000)) end
  for key in coroutine.wrap(function() root:walk() end) do sum = (sum * 3 + key) % 65521 end
  return sum
end

local function integrate()
  local terms = {}
  for i = 1, 8 do terms[i] = ("%d * x ^ %d"):format(random(9), random(3)) end
  local curve, area = load("local x = ... return " .. table.concat(terms, " + ")), 0
  for step = 1, 100 + random(200) do area = area + math.sqrt(curve(step / 100)) end
  return math.floor(area)
end

local total = 0
for _ = 1, rounds do total = total + count_words() + sort_by_tree() + integrate() end
print(total)
