pluginManagement {
    repositories {
        google()
        mavenCentral()
    }
}

dependencyResolutionManagement {
    repositories {
        google()
        mavenCentral()
    }
}

rootProject.name = "edgeattn-app"
include(":app", ":edgeattn")
providers.gradleProperty("edgeattn.runtimes").get().split(",").forEach { include(":edgeattn-$it") }
