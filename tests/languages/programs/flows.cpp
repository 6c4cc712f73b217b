// Each function holds one kind of flow. Input reaches the BAD lines, and not the OK ones.
#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

static std::string input() {
    std::string line;
    std::getline(std::cin, line);
    return line;
}

static std::string remembered, banner = "date";

static void strings() {
    std::string name = input(), fixed = "ls";
    std::system(("grep " + name).c_str());                      /* BAD */
    std::system((fixed + " -l").c_str());                       /* OK */
    std::system(name.substr(1).data());                         /* BAD */
    std::system(std::string(std::string_view(name)).c_str());   /* BAD */
    std::system(("head -" + std::to_string(name.size())).c_str()); /* OK */
    std::string copied;
    for (char each : name)
        copied.push_back(each);
    std::system(copied.c_str()); /* BAD */
    std::string lower(name.size(), ' ');
    std::transform(name.begin(), name.end(), lower.begin(), [](char each) { return each | 32; });
    std::system(lower.c_str()); /* BAD */
    char small[8];
    std::strcpy(small, name.c_str());             /* BAD */
    std::memcpy(small, name.data(), name.size()); /* BAD */
    remembered = name;
}

static void globals() {
    std::system(remembered.c_str()); /* BAD */
    std::system(banner.c_str());     /* OK */
}

static void streams(std::istream &given) {
    std::string word, part;
    int count;
    given >> word >> count;
    std::stringstream both;
    std::ostringstream digits;
    both << "echo " << word << std::endl;
    digits << "head -n " << count;
    both >> part;
    std::system(part.c_str());         /* BAD */
    std::system(digits.str().c_str()); /* OK */
    std::cout << word;
    std::ifstream settings("settings.txt");
    std::getline(settings, part);
    std::system(part.c_str()); /* BAD */
    std::string whole((std::istreambuf_iterator<char>(settings)), {});
    std::system(whole.c_str());                                   /* BAD */
    std::ofstream out(word);                                      /* BAD */
    std::ofstream log("log.txt");                                 /* OK */
    std::filesystem::remove(std::filesystem::path("/srv") / word); /* BAD */
    std::filesystem::remove(std::filesystem::path("/srv") / "old"); /* OK */
}

static void containers() {
    std::vector<std::string> asked, usual;
    asked.push_back(input());
    usual.push_back("date");
    for (const auto &each : asked)
        std::system(each.c_str()); /* BAD */
    std::system(usual[0].c_str()); /* OK */
    std::map<int, std::string> sorted, defaults;
    sorted[1] = input();
    defaults[1] = "date";
    std::system(sorted.begin()->second.c_str()); /* BAD */
    std::system(defaults[1].c_str());            /* OK */
    std::unordered_map<int, std::string> hashed;
    hashed.emplace(1, input());
    std::system(hashed.at(1).c_str()); /* BAD */
    std::list<std::string> linked = {input()};
    std::system(linked.back().c_str()); /* BAD */
    std::deque<std::string> queue;
    queue.push_back(input());
    std::system(queue.front().c_str()); /* BAD */
    std::optional<std::string> maybe = input();
    std::system(maybe->c_str()); /* BAD */
}

struct Job {
    Job(std::string tool, std::string target) : tool(std::move(tool)), target(std::move(target)) {}
    virtual ~Job() = default;
    virtual std::string command() const { return tool; }
    std::string tool, target;
};

struct Build : Job {
    using Job::Job;
    std::string command() const override { return target; }
};

static void objects() {
    std::unique_ptr<Job> plain = std::make_unique<Job>("make", input());
    std::shared_ptr<Job> build = std::make_shared<Build>("make", input());
    std::system(plain->command().c_str()); /* OK */
    std::system(build->command().c_str()); /* BAD */
}

static void callables() {
    std::string name = input();
    std::function<std::string()> asked = [name] { return name; }, usual = [] { return std::string("date"); };
    std::system(asked().c_str()); /* BAD */
    std::system(usual().c_str()); /* OK */
    std::thread([](std::string command) { std::system(command.c_str()); }, name).join(); /* BAD */
}

struct Refusal {
    std::string reason, remedy;
};

static const char *pending = "true";

static void refuse() { throw Refusal{input(), "man intro"}; }

static void remember_and_refuse(const char *command) {
    pending = command;
    refuse();
    pending = "true";
}

static void exceptions() {
    try {
        remember_and_refuse(std::getenv("COMMAND"));
    } catch (const Refusal &refusal) {
        std::system(refusal.reason.c_str()); /* BAD */
        std::system(refusal.remedy.c_str()); /* OK */
        std::system(pending);                /* BAD */
    }
    try {
        throw std::runtime_error(input());
    } catch (const std::exception &error) {
        std::system(error.what()); /* BAD */
    }
}

static void views_and_paths() {
    const char *given = std::getenv("NAME");
    std::string_view view = given;
    std::system(std::string(view.substr(1)).c_str()); /* BAD */
    std::ostringstream text;
    text << view;
    std::system(text.str().c_str()); /* BAD */
    std::filesystem::path path = given;
    std::system(path.filename().string().c_str()); /* BAD */
}

int main() {
    strings(), globals(), streams(std::cin), containers(), objects(), callables(), exceptions(), views_and_paths();
}
